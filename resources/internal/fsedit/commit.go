package fsedit

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

const (
	// smallBatch is the most writes that are synced one by one when there is no hurry.
	smallBatch = 64
	// maxParallelCalls also bounds the descriptors that a batch has open.
	maxParallelCalls = 16
)

// A write is a change in one directory that is not yet durable.
type write struct {
	dir place
	// file, if set, has data or attributes to sync.
	file place
	// staged, if set, is to be renamed to name.
	staged        place
	name          string
	overDirectory bool

	renamed bool
	err     error
}

func (w *write) hasFile() bool { return w.file != place{} }

func (w *write) isStaged() bool { return w.staged != place{} }

// commits makes the writes of all resources of the process durable together.
var commits = resource.Batch[[]*write]{Commit: func(items [][]*write, urgent bool) []error {
	flush(slices.Concat(items...), urgent)
	return nil // each write has its own error
}}

func commit(run resource.Run, writes []*write) (err error) {
	switch {
	case len(writes) > smallBatch: // a batch in itself, and no repair should queue behind it
		run.Worker().Slow()
		flush(writes, !run.Cause().Started)
	case len(writes) > 0:
		err = commits.Do(run, writes)
	}
	for _, w := range writes {
		err = cmp.Or(err, w.err)
	}
	return err
}

// flush syncs, renames and syncs. One syncfs is faster than many fsyncs, but it
// also waits for all that others have written, which a repair must not.
func flush(writes []*write, urgent bool) {
	files := only(writes, (*write).hasFile)
	wholesale := !urgent && len(writes) > smallBatch
	if wholesale {
		syncFilesystems(files)
	} else {
		inParallel(files, func(w *write) { w.err = syncEntry(w.file, 0) })
	}

	// The kernel locks a directory for a rename, so those in one would only contend.
	inParallel(byDirectory(only(writes, (*write).isStaged)), func(same []*write) {
		for _, w := range same {
			w.rename()
		}
	})

	listings := only(writes, func(w *write) bool { return w.renamed || !w.isStaged() && !w.hasFile() })
	if wholesale {
		syncFilesystems(listings)
	} else {
		inParallel(byDirectory(listings), func(same []*write) { fail(same, syncEntry(same[0].dir, unix.O_DIRECTORY)) })
	}
}

func (w *write) rename() {
	if w.err == nil && w.overDirectory {
		w.err = w.staged.sibling(w.name).remove(TypeDirectory)
	}
	if w.err == nil {
		err := w.staged.do("rename", func(dir int, staged string) error {
			return unix.Renameat(dir, staged, dir, filepath.Join(filepath.Dir(staged), w.name))
		})
		w.renamed = err == nil
		if !w.renamed {
			w.err = fmt.Errorf("cannot replace %s: %w", w.staged.sibling(w.name), errors.Unwrap(err))
		}
	}
	if !w.renamed {
		discard(w.staged)
	}
}

func syncEntry(at place, flags int) error {
	h, ok, err := openToSync(at, flags)
	if !ok {
		return err
	}
	defer h.release()
	return h.sync()
}

// openToSync gives no handle if there is nothing left to do: the entry is gone,
// or it may not be read and so everything was synced.
func openToSync(at place, flags int) (h handle, ok bool, err error) {
	switch h, err = at.open(unix.O_RDONLY|flags, 0); {
	case IsMissing(err), errors.Is(err, unix.ELOOP):
		return h, false, nil
	case errors.Is(err, unix.EACCES):
		unix.Sync()
		return h, false, nil
	}
	return h, err == nil, err
}

func syncFilesystems(writes []*write) {
	results := map[uint64]error{}
	for _, same := range byDirectory(writes) {
		fail(same, syncFilesystemOnce(same[0].dir, results))
	}
}

func syncFilesystemOnce(dir place, results map[uint64]error) error {
	h, ok, err := openToSync(dir, unix.O_DIRECTORY)
	if !ok {
		return err
	}
	defer h.release()
	found, err := h.stat()
	if err != nil {
		return err
	}
	if _, done := results[found.filesystem]; !done {
		results[found.filesystem] = h.do("sync the filesystem of", func() error { return unix.Syncfs(h.fd) })
	}
	return results[found.filesystem]
}

func fail(writes []*write, err error) {
	for _, w := range writes {
		w.err = cmp.Or(w.err, err)
	}
}

func only(writes []*write, keep func(*write) bool) []*write {
	return slices.DeleteFunc(slices.Clone(writes), func(w *write) bool { return !keep(w) })
}

func byDirectory(writes []*write) (groups [][]*write) {
	indexes := map[string]int{}
	for _, w := range writes {
		i, known := indexes[w.dir.String()]
		if !known {
			i, indexes[w.dir.String()] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], w)
	}
	return groups
}

// inParallel starts no goroutine for a single item.
func inParallel[T any](items []T, do func(T)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
			do(items[i-1])
		}
	}
	var helpers sync.WaitGroup
	for range min(len(items), maxParallelCalls) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
