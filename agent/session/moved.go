package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/schema"
)

// A program with no name is known by its path. Were a move taken for a new program, it would
// get new random secrets, and take tend's own files for the originals.

// orphan is the state of a program with no name that is no longer where it was.
type orphan struct {
	dir  state.Program
	path string
	// recorded counts its blocks, kept those that the new program has, and equal the resources
	// whose arguments are the same too.
	recorded, kept, equal int
	// hasPaths says that a resource has a path within the old directory.
	hasPaths bool
}

// Locate returns the state of the program at a path. One with no name and no state yet gets
// that of the place it came from, or an error that says why not. With readOnly, a state that
// would follow is returned where it is.
func Locate(ctx context.Context, stateDir state.Dir, name, path string, vertices func() []*spec.Vertex, readOnly bool, warn func(string)) (state.Program, error) {
	own, err := stateDir.Program(name, path)
	if err != nil || name != "" || !own.Missing() {
		return own, err
	}
	path, _ = filepath.Abs(path) // it has been located
	found := orphansLike(ctx, stateDir, path, vertices)
	if len(found) == 0 {
		return own, nil
	}
	from := found[0]
	if len(found) > 1 || from.hasPaths || from.kept < from.recorded {
		return "", movedError(found, own)
	}
	if readOnly {
		warn(fmt.Sprintf("the program has moved from %s, and its state will follow", from.path))
		return from.dir, nil
	}
	err = from.dir.Rename(own)
	if err == nil {
		warn(fmt.Sprintf("the program has moved from %s, and its state has followed", from.path))
	}
	return own, err
}

func movedError(found []orphan, own state.Program) error {
	text := "this program has no state, and looks like one that has been moved; nothing was changed"
	for _, from := range found {
		text += fmt.Sprintf("\nIf it was at %s, move it back, or let it keep its secrets and originals with:\n  mv %s %s", from.path, quoted(from.dir), quoted(own))
		if from.hasPaths {
			text += "\nThe originals of files that lay beside it can only be reverted at the old place."
		}
	}
	return fmt.Errorf("%s\nIf it is a new program, give it a name, or an empty state with:\n  mkdir -m 700 %s", text, quoted(own))
}

func quoted(dir state.Program) string {
	return "'" + strings.ReplaceAll(string(dir), "'", `'\''`) + "'"
}

// orphansLike returns the orphans of which the program has most blocks, and one resource unchanged.
func orphansLike(ctx context.Context, stateDir state.Dir, path string, vertices func() []*spec.Vertex) (found []orphan) {
	dirs, _ := stateDir.Programs() // whoever opens the state reports the error
	for _, dir := range dirs {
		old := dir.LastPath()
		byPath, _ := stateDir.Program("", old)
		if old == "" || byPath.ID() != dir.ID() || !hasLeft(old, path) {
			continue
		}
		candidate := orphan{dir: byPath, path: old}
		err := candidate.compare(ctx, path, vertices())
		if err == nil && candidate.equal > 0 && 2*candidate.kept > candidate.recorded {
			found = append(found, candidate)
		}
	}
	return found
}

// hasLeft reports whether no program is at the old path, unless by a link to the new one.
func hasLeft(old, path string) bool {
	info, err := os.Stat(old)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}
	now, err := os.Stat(path)
	if err == nil && os.SameFile(info, now) {
		// Either may be the link. If the new one is, the program is still where it was.
		link, err := os.Lstat(old)
		return err == nil && link.Mode()&fs.ModeSymlink != 0 && !isLink(path)
	}
	entries, err := os.ReadDir(old)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.Contains(e.Name(), ".hcl") })
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (from *orphan) compare(ctx context.Context, path string, vertices []*spec.Vertex) error {
	store, err := from.dir.Snapshot(ctx)
	if err != nil {
		return err
	}
	present, blocks := map[string]*spec.Vertex{}, map[string]bool{}
	for _, v := range vertices {
		present[v.Address], blocks[blockOf(v.Address)] = v, true
	}
	oldDir, newDir := from.path, path
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		oldDir, newDir = filepath.Dir(oldDir), filepath.Dir(newDir)
	}
	seen := map[string]bool{}
	return scanResources(store, func(address string, arguments []byte) {
		if block := blockOf(address); !seen[block] {
			seen[block] = true
			from.recorded++
			if blocks[block] {
				from.kept++
			}
		}
		moved := bytes.ReplaceAll(arguments, pathPrefix(oldDir), pathPrefix(newDir))
		if v := present[address]; v != nil && v.Resource != nil {
			now, _ := schema.Marshal(v.Resource) // nil equals nothing
			if now != nil && (bytes.Equal(now, arguments) || bytes.Equal(now, moved)) {
				from.equal++
			}
			if bytes.Equal(now, arguments) {
				return // its paths are absolute, wherever they lead
			}
		}
		from.hasPaths = from.hasPaths || !bytes.Equal(moved, arguments)
	})
}

func scanResources(store journal.Journal, visit func(address string, arguments []byte)) error {
	return store.Scan(journal.Records, "", func(_ string, value []byte) error {
		var record struct {
			Address, Kind string
			Arguments     json.RawMessage
		}
		err := json.Unmarshal(value, &record)
		if err == nil && record.Kind != "" {
			visit(record.Address, record.Arguments)
		}
		return err
	})
}

// blockOf leaves out the instance, which may not be known until data has been read.
func blockOf(address string) string {
	block, _, _ := strings.Cut(address, "[")
	return block
}

// pathPrefix is how a path below a directory begins in JSON.
func pathPrefix(dir string) []byte {
	encoded, _ := json.Marshal(dir + "/") // any string can be
	return encoded[:len(encoded)-1]
}
