package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// runTimeout ends a run that hangs.
const runTimeout = 10 * time.Minute

// tool is a way to converge a tree.
type tool struct {
	name string
	// configure writes the tool's configuration and sets the site's command.
	configure func(*site)
	// seeded says that the first run starts from a tree that is all but complete,
	// since a chain would otherwise sync once for every file.
	seeded bool
	// local keeps it out of the sandbox, since it is reached on loopback.
	local bool
}

// site is a tool at one size, with a directory for its tree, configuration and state.
type site struct {
	tool
	tree
	bench *bench
	dir   string
	// apply converges once, and watch goes on repairing.
	apply, watch []string
	env          []string

	resets      int
	isConverged bool
	written     time.Time
	peak        int // bytes resident in the last run
}

type siteKey struct {
	tool string
	size int
}

func (b *bench) site(t tool, size int) *site {
	key := siteKey{t.name, size}
	if b.sites[key] == nil {
		dir := filepath.Join(b.work, strconv.Itoa(len(b.sites)))
		b.sites[key] = &site{tool: t, tree: newTree(filepath.Join(dir, "tree"), size), bench: b, dir: dir}
	}
	return b.sites[key]
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) { writeFile(s.path(name), content) }

// reset leaves an empty tree and no state. The old ones are only moved aside,
// because some filesystems create files slowly after many were deleted.
func (s *site) reset() {
	s.resets++
	s.isConverged = false
	if s.resets > 1 {
		check(os.Rename(s.dir, fmt.Sprintf("%s.%d", s.dir, s.resets)))
	}
	check(os.MkdirAll(s.root, 0o700))
	s.configure(s)
}

// timeFromNothing times a run with an empty tree and no state.
func (s *site) timeFromNothing() time.Duration {
	s.reset()
	return s.timeRun()
}

// timeConverged times a run that has nothing to do.
func (s *site) timeConverged() time.Duration {
	s.converge()
	before := s.written
	elapsed := s.timeRun()
	if !s.written.Equal(before) {
		s.check(errors.New("it wrote to a converged tree"))
	}
	return elapsed
}

func (s *site) converge() {
	if s.isConverged {
		return
	}
	s.reset()
	if s.seeded {
		s.seed()
	}
	s.timeRun()
}

// timeRun counts a run only if it leaves the tree right.
func (s *site) timeRun() time.Duration {
	ctx, cancel := context.WithTimeout(s.bench.ctx, runTimeout)
	defer cancel()
	s.isConverged = false
	unix.Sync() // no run pays for what was written before it
	started := time.Now()
	command := s.command(ctx, s.apply)
	s.check(command.Run())
	elapsed := time.Since(started)
	s.peak = int(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10
	s.checkTree()
	return elapsed
}

func (s *site) checkTree() {
	written, err := s.verify()
	s.check(err)
	s.written, s.isConverged = written, true
}

// command has none of the user's settings, and its output goes to the log.
func (s *site) command(ctx context.Context, argv []string) *exec.Cmd {
	log := must(os.Create(s.path("log")))
	context.AfterFunc(ctx, func() { _ = log.Close() }) // the command has its own descriptor
	isolation := s.bench.sandbox
	if s.local {
		isolation = sandbox{}
	}
	command := isolation.command(ctx, argv...)
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir, "LANG=C.UTF-8"}, s.env...)
	return command
}

func (s *site) log() []byte {
	text, _ := os.ReadFile(s.path("log")) // no log says nothing
	return text
}

// check adds to an error the site and the end of its log.
func (s *site) check(err error) {
	if err != nil {
		check(fmt.Errorf("%s at %s: %w\n%s", s.name, thousands(s.size()), err, tail(s.log())))
	}
}

func tail(output []byte) []byte { return output[max(len(output)-2000, 0):] }
