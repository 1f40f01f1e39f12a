package agent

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

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/schema"
)

// A program with no name is known by its path. Were a move taken for a new program, it would
// get new random secrets, and take tend's own files for the originals.

// orphan is the state of a program with no name that is no longer where it was.
type orphan struct {
	dir  programDir
	path string
	// recorded counts its blocks, kept those that the new program has, and equal the resources
	// whose arguments are the same too.
	recorded, kept, equal int
	// hasPaths says that a resource has a path within the old directory.
	hasPaths bool
}

// followMove gives a program that has no state yet that of the place it came from, or says why
// it cannot. A plan only reads the state where it is.
func (o *Options) followMove(ctx context.Context, name string, vertices func() []*spec.Vertex, p purpose) error {
	own, err := o.locate(name)
	if err != nil || name != "" || o.Name != "" {
		return nil // whoever opens the state reports the error
	}
	_, err = os.Lstat(string(own))
	if !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	path, _ := filepath.Abs(o.Path) // it has been located
	found := o.orphansLike(ctx, path, vertices)
	if len(found) == 0 {
		return nil
	}
	from := found[0]
	if len(found) > 1 || from.hasPaths || from.kept < from.recorded {
		return movedError(found, own)
	}
	if p.dryRun && !p.watch {
		o.warn(fmt.Sprintf("the program has moved from %s, and its state will follow", from.path))
		o.movedFrom = from.dir
		return nil
	}
	err = from.dir.rename(own)
	if err == nil {
		o.warn(fmt.Sprintf("the program has moved from %s, and its state has followed", from.path))
	}
	return err
}

func movedError(found []orphan, own programDir) error {
	text := "this program has no state, and looks like one that has been moved; nothing was changed"
	for _, from := range found {
		text += fmt.Sprintf("\nIf it was at %s, move it back, or let it keep its secrets and originals with:\n  mv %s %s", from.path, quoted(from.dir), quoted(own))
		if from.hasPaths {
			text += "\nThe originals of files that lay beside it can only be reverted at the old place."
		}
	}
	return fmt.Errorf("%s\nIf it is a new program, give it a name, or an empty state with:\n  mkdir -m 700 %s", text, quoted(own))
}

func quoted(dir programDir) string { return "'" + strings.ReplaceAll(string(dir), "'", `'\''`) + "'" }

// orphansLike returns the orphans of which the program has most blocks, and one resource unchanged.
func (o Options) orphansLike(ctx context.Context, path string, vertices func() []*spec.Vertex) (found []orphan) {
	dirs, _ := programDirs(o.StateDir) // whoever opens the state reports the error
	for _, dir := range dirs {
		o.Path = dir.lastPath()
		byPath, _ := o.locate("")
		if o.Path == "" || filepath.Base(string(byPath)) != filepath.Base(string(dir)) || !hasLeft(o.Path, path) {
			continue
		}
		candidate := orphan{dir: byPath, path: o.Path}
		err := candidate.compare(ctx, path, vertices())
		if err == nil && candidate.equal > 0 && 2*candidate.kept > candidate.recorded {
			found = append(found, candidate)
		}
	}
	return found
}

// lastPath returns where the program was when it last had its state, or nothing.
func (dir programDir) lastPath() string {
	signed, _ := os.ReadFile(filepath.Join(string(dir), "lock"))
	var h holder
	_ = json.NewDecoder(bytes.NewReader(signed)).Decode(&h)
	return h.Path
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
	store, err := from.dir.snapshot(ctx)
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

// rename refuses a state that is in use, as by an agent that ran on while its files were moved.
func (dir programDir) rename(to programDir) error {
	lock, err := os.Open(filepath.Join(string(dir), "lock"))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // nothing was written
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return dir.inUse(lock)
	}
	defer func() { _ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) }() // a child may share it
	err = os.Rename(string(dir), string(to))
	if err != nil {
		return err
	}
	return atomicfile.SyncName(string(to))
}
