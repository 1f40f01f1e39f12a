package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/private"
)

// DefaultStateDir returns /var/lib/tend for root, and for others tend in
// $XDG_STATE_HOME. It is empty for a user with no home.
func DefaultStateDir(getenv func(string) string) string {
	switch {
	case os.Geteuid() == 0:
		return "/var/lib/tend"
	case filepath.IsAbs(getenv("XDG_STATE_HOME")):
		return filepath.Join(getenv("XDG_STATE_HOME"), "tend")
	case getenv("HOME") != "":
		return filepath.Join(getenv("HOME"), ".local", "state", "tend")
	}
	return ""
}

// The state directory holds these.
const (
	programsDir = "programs"
	modulesDir  = "modules"
	storeDir    = "store"
	agentDir    = "agent"
)

var errNoStateDir = errors.New("there is no home directory to keep the state in: set --state-dir")

// programDir is the directory of one program's state.
type programDir string

// locate finds the state by --name, else the tend block's name, else the path.
func (o Options) locate(blockName string) (programDir, error) {
	if o.StateDir == "" {
		return "", errNoStateDir
	}
	if o.movedFrom != "" {
		return o.movedFrom, nil
	}
	root, err := filepath.Abs(o.StateDir)
	if err != nil {
		return "", err
	}
	label := cmp.Or(o.Name, blockName)
	key := "name:" + label
	if label == "" {
		path, err := filepath.Abs(o.Path)
		if err != nil {
			return "", err
		}
		key, label = "path:"+path, filepath.Base(path)
	}
	hash := sha256.Sum256([]byte(key))
	return programDir(filepath.Join(root, programsDir, fmt.Sprintf("%.40s-%x", strings.Map(fileNameRune, label), hash[:8]))), nil
}

func fileNameRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}

// state is a program's state while this process has it.
type state struct {
	dir     programDir
	lock    *os.File
	journal *journal.Bolt
	socket  *socket
	// crashed says that a killed process may have left litter, and swept that it is gone.
	crashed bool
	swept   atomic.Bool
}

// holder is what the lock file says of the process that has the state.
type holder struct {
	PID     int       `json:"pid"`
	Command string    `json:"command"`
	Path    string    `json:"path"`
	Since   time.Time `json:"since"`
}

// lock takes the state, making it if need be.
func (dir programDir) lock(command, path string) (*state, error) {
	if err := dir.make(); err != nil {
		return nil, fmt.Errorf("the state directory cannot be used: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(string(dir), "lock"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the state directory cannot be used: %w", err)
	}
	s := &state{dir: dir, lock: file}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = dir.inUse(file)
	}
	if err == nil {
		path, _ = filepath.Abs(path)
		sign(file, holder{PID: os.Getpid(), Command: command, Path: path, Since: time.Now()})
		s.journal, err = journal.Open(string(dir))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	_, missing := os.Lstat(dir.unfinished())
	if s.crashed = missing == nil; !s.crashed {
		_ = os.WriteFile(dir.unfinished(), nil, 0o600) // it only serves to find litter, so a full disk may refuse it
	}
	return s, nil
}

// unfinished is a mark that stands while a process has the state, and after a crash until
// a run has visited every resource.
func (dir programDir) unfinished() string { return filepath.Join(string(dir), "unfinished") }

// sign only serves a message and to notice a move, so it may fail, as on a full disk. It overwrites
// without truncating, which would cost a flush on some filesystems; the reader
// stops after the first value.
func sign(lock *os.File, h holder) { _ = json.NewEncoder(lock).Encode(h) }

func (dir programDir) inUse(lock *os.File) error {
	var h holder
	if json.NewDecoder(io.LimitReader(lock, 1<<16)).Decode(&h) != nil {
		return fmt.Errorf("the state of this program, %s, is in use by another tend", dir)
	}
	return fmt.Errorf("the state of this program is in use by another tend: \"tend %s %s\", pid %d, running since %s; "+
		"stop that one first, or use plan and output, which work beside it", h.Command, h.Path, h.PID, h.Since.Format(time.DateTime))
}

func (dir programDir) make() error {
	root := filepath.Dir(filepath.Dir(string(dir)))
	if entries, err := os.ReadDir(root); err == nil && len(entries) == 0 {
		if info, err := os.Stat(root); err == nil && info.Mode()&fs.ModeSticky == 0 {
			_ = os.Chmod(root, 0o700) // it was made for tend; if it is another's, what is below is private anyway
		}
	}
	if err := atomicfile.MkdirAll(string(dir)); err != nil {
		return err
	}
	return dir.checkPrivate()
}

// checkPrivate refuses a state that others could have written: it holds commands
// to run and files to restore.
func (dir programDir) checkPrivate() error {
	return private.Check(filepath.Dir(string(dir)), string(dir))
}

func (s *state) close() error {
	if s == nil {
		return nil
	}
	err := errors.Join(s.socket.close(), s.journal.Close())
	if !s.crashed || s.swept.Load() {
		_ = os.Remove(s.dir.unfinished()) // or the next run looks for litter in vain
	}
	// Closing alone would leave the lock to any child that is between fork and exec.
	return errors.Join(err, syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN), s.lock.Close())
}
