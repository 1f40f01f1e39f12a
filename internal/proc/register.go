package proc

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Register is a file that lists the commands under way, so that the next process knows of
// those that a killed one left. It is never synced, since no command outlives the kernel.
type Register struct {
	path string

	mu    sync.Mutex
	file  *os.File // nil until the first command
	taken []bool   // by line
}

// register is the one of this process, if it has any.
var register atomic.Pointer[Register]

// OpenRegister waits for the commands that a killed process left in the file at path, and
// then lists those of this process there. The caller must have the path to itself.
func OpenRegister(ctx context.Context, path string, warn func(string)) (*Register, error) {
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the list of running commands cannot be read: %w", err)
	}
	for line := range bytes.Lines(stored) {
		var left entry
		if json.Unmarshal(line, &left) != nil || left.Kernel != kernelID() || left.Starter == processID {
			continue // a free line, one from before a reboot, or one that this process sees to
		}
		err = left.await(ctx, warn)
		if err != nil {
			return nil, err
		}
	}
	r := &Register{path: path}
	if stored != nil {
		_ = os.Remove(path) // the first command truncates it anyway
	}
	register.CompareAndSwap(nil, r)
	return r, nil
}

// Close ends the listing. The file stays if a command still runs.
func (r *Register) Close() {
	if r == nil {
		return
	}
	register.CompareAndSwap(r, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return
	}
	_ = r.file.Close() // what was written has been seen by the kernel, which is all that counts
	if !slices.Contains(r.taken, true) {
		_ = os.Remove(r.path) // a file of free lines means the same
	}
}

type dueKey struct{}

// WithDue returns a context that tells when a command will be ended, so that a later process
// can keep to that. It ends nothing itself.
func WithDue(ctx context.Context, due time.Time) context.Context {
	return context.WithValue(ctx, dueKey{}, due)
}

// markVariable is in the environment of each listed command. It finds one whose pid was
// never written, and children in other sessions.
const markVariable = "TEND_COMMAND_ID"

// entry is one command. It has none of the arguments, which may be secret.
type entry struct {
	Mark    string    `json:"mark"`
	Kernel  string    `json:"kernel"`
	Starter string    `json:"starter"`
	Program string    `json:"program"`
	Due     time.Time `json:"due,omitzero"`
	// Leader is zero until the command has started.
	Leader identifier `json:"leader"`
	// Nested is as in [Command], and Drained says that its output has a reader without tend.
	Nested  bool `json:"nested,omitempty"`
	Drained bool `json:"drained,omitempty"`
}

// processID tells this process from any other that has had its pid.
var processID = rand.Text()

// kernelID tells the boots and the namespaces apart in which pids mean different things.
var kernelID = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return string(bytes.TrimSpace(boot)) + " " + namespace
})

// lineSize divides a page, so that a kill cannot tear a line.
const lineSize = 512

// A listing is a command's line in the register. Its methods do nothing on nil.
type listing struct {
	register *Register
	line     int

	mu sync.Mutex
	entry
	removed bool
}

// list adds a command that is about to start. It returns nil if there is no register, or no
// room on the disk, which the command may be meant to make.
func (j job) list(ctx context.Context) *listing {
	r := register.Load()
	if r == nil || j.tethered && !j.Nested { // the tether ends all of that one
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil
		}
		r.file = file
	}
	line := slices.Index(r.taken, false)
	if line < 0 {
		line, r.taken = len(r.taken), append(r.taken, false)
	}
	r.taken[line] = true
	due, _ := ctx.Value(dueKey{}).(time.Time)
	program := fmt.Sprintf("%.32s", filepath.Base(j.Argv[0]))
	l := &listing{register: r, line: line}
	l.amend(func() {
		l.entry = entry{Mark: rand.Text(), Kernel: kernelID(), Starter: processID, Program: program, Due: due, Nested: j.Nested}
	})
	if j.Listed != nil {
		j.Listed(func(due time.Time) { l.amend(func() { l.Due = due }) })
	}
	return l
}

// amend changes the entry, and saves it.
func (l *listing) amend(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if !l.removed {
		encoded, _ := json.Marshal(l.entry) // plain fields
		l.write(encoded)
	}
}

func (l *listing) write(content []byte) {
	line := bytes.Repeat([]byte(" "), lineSize)
	copy(line, content)
	line[lineSize-1] = '\n'
	_, _ = l.register.file.WriteAt(line, int64(l.line)*lineSize) // as in list
}

func (l *listing) started(pid int) {
	if l != nil {
		leader, _ := readProcess(pid) // it has not been reaped
		l.amend(func() { l.Leader = leader.identifier })
	}
}

// awaitNested waits for the commands that a Nested one was running when it was killed.
func (l *listing) awaitNested(ctx context.Context) {
	if l == nil {
		return
	}
	l.mu.Lock()
	left := l.entry
	l.mu.Unlock()
	if left.Nested {
		_ = left.awaitChildren(ctx, func(string) {}) // the kill is the error to report
	}
}

func (l *listing) remove() {
	if l == nil {
		return
	}
	l.mu.Lock()
	l.removed = true
	l.write(nil)
	l.mu.Unlock()
	l.register.mu.Lock()
	defer l.register.mu.Unlock()
	l.register.taken[l.line] = false
}
