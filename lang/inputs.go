package lang

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/lang/internal/funcs"
	"github.com/tend/tend/lang/internal/source"
)

// Inputs are the files that one load of a program has read: its own, and those
// that its functions asked for. Each is read once, so that a program sees one
// state of the disk however often its parts are evaluated.
type Inputs struct {
	follow   func(describe func(*engine.Watch))
	contents map[string]answer[[]byte]
	listings map[string]answer[[]string]
	presence map[string]answer[bool]
	// differs holds, for each answer, a test of whether it is out of date.
	differs []func() bool
}

type answer[T any] struct {
	value T
	err   error
}

// NewInputs returns an empty set. follow, if not nil, is asked to set up a watch
// before each new read, so that no edit can slip in between the two.
func NewInputs(follow func(describe func(*engine.Watch))) *Inputs {
	if follow == nil {
		follow = func(func(*engine.Watch)) {}
	}
	return &Inputs{
		follow:   follow,
		contents: map[string]answer[[]byte]{},
		listings: map[string]answer[[]string]{},
		presence: map[string]answer[bool]{},
	}
}

// Changed reads everything again, and reports whether anything differs.
func (in *Inputs) Changed() bool {
	return slices.ContainsFunc(in.differs, func(differs func() bool) bool { return differs() })
}

func remember[T any](in *Inputs, answers map[string]answer[T], key string, watch func(*engine.Watch), ask func() (T, error), equal func(a, b T) bool) (T, error) {
	a, known := answers[key]
	if !known {
		in.follow(watch)
		a.value, a.err = ask()
		answers[key] = a
		in.differs = append(in.differs, func() bool {
			value, err := ask()
			return !equal(value, a.value) || fmt.Sprint(err) != fmt.Sprint(a.err)
		})
	}
	return a.value, a.err
}

// Read returns the content of a file.
func (in *Inputs) Read(path string) ([]byte, error) {
	watch := func(w *engine.Watch) { w.Target(path) }
	return remember(in, in.contents, path, watch, func() ([]byte, error) { return source.Read(path) }, bytes.Equal)
}

// Exists reports whether a regular file is at path.
func (in *Inputs) Exists(path string) (bool, error) {
	watch := func(w *engine.Watch) { w.Target(path) }
	return remember(in, in.presence, path, watch, func() (bool, error) { return exists(path) }, func(a, b bool) bool { return a == b })
}

// Glob returns the files below dir that match a pattern.
func (in *Inputs) Glob(dir, pattern string) ([]string, error) {
	watch := func(w *engine.Watch) {
		if strings.Contains(pattern, "/") || strings.Contains(pattern, "**") {
			w.Tree(dir)
		} else {
			w.Children(dir)
		}
	}
	return remember(in, in.listings, dir+"\x00"+pattern, watch, func() ([]string, error) { return funcs.Glob(dir, pattern) }, slices.Equal)
}

// List returns the files of the module at path.
func (in *Inputs) List(path string) ([]string, error) {
	watch := func(w *engine.Watch) { w.Children(path) }
	return remember(in, in.listings, path, watch, func() ([]string, error) { return listFiles(path, isProgramFile) }, slices.Equal)
}

func exists(path string) (bool, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a regular file", path)
	}
	return true, nil
}

// listFiles returns path if it is a file, and else its wanted entries in order.
func listFiles(path string, wanted func(name string) bool) ([]string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", path)
	} else if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !isLeftover(name) && wanted(name) {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

// isLeftover knows hidden files, and the lock and swap files of editors. Their
// backups have other endings.
func isLeftover(name string) bool { return strings.IndexByte(".#~", name[0]) >= 0 }

func isProgramFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return strings.HasSuffix(name, ".hcl") && !strings.HasSuffix(name, ".vars.hcl")
}

func directoryOf(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path
	}
	return filepath.Dir(path)
}
