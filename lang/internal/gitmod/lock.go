package gitmod

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/git"
)

// LockName is the name of the lock file, which stands beside a program's files.
const LockName = "tend.lock"

const (
	lockComment = "# Pins each git module to a commit. Written by tend; keep it under version control.\n"
	lockVersion = "version 1"
)

// pins maps the keys of sources to commits.
type pins map[string]string

func readLock(path string) (pins, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return pins{}, nil
	} else if err != nil {
		return nil, err
	}
	return parseLock(path, string(text))
}

func parseLock(path, text string) (_ pins, err error) {
	locked, versioned := pins{}, false
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case !versioned:
			versioned, err = true, checkVersion(line)
		default:
			err = locked.add(line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w; mend the file, or delete it to pin every module afresh", path, i+1, err)
		}
	}
	return locked, nil
}

func checkVersion(line string) error {
	switch {
	case line == lockVersion:
		return nil
	case strings.Contains(line, "\x00"):
		return errors.New("it is UTF-16 or binary, and must be UTF-8")
	case strings.HasPrefix(line, "version "):
		return fmt.Errorf("this tend reads only %s, and a newer one may have written %.20q", lockVersion, line)
	}
	return fmt.Errorf("expected %q", lockVersion)
}

func (p pins) add(line string) error {
	gap := strings.LastIndexAny(line, " \t")
	key, commit := strings.TrimSpace(line[:gap+1]), line[gap+1:]
	if !strings.HasPrefix(key, prefix) || !git.IsCommit(commit) {
		return errors.New("expected a git:: source and the full hash of a commit")
	}
	if other, seen := p[key]; seen && other != commit {
		return errors.New("this source is already pinned to another commit")
	}
	p[key] = commit
	return nil
}

func (p pins) String() string {
	var text strings.Builder
	text.WriteString(lockComment + lockVersion + "\n")
	for _, key := range slices.Sorted(maps.Keys(p)) {
		text.WriteString(key + " " + p[key] + "\n")
	}
	return text.String()
}

func writeLock(path string, p pins) error {
	return atomicfile.Replace(path, []byte(p.String()), func(f *os.File) error { return f.Chmod(0o644) })
}
