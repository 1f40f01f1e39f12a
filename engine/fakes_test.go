package engine_test

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/tend/tend/engine"
)

type outputs struct {
	Value string `tend:"value"`
}

// item is like a file: it owns a path on the host and holds a value, or none.
type item struct {
	Path  string `tend:"path"`
	Value string `tend:"value"`
	host  *host
}

func (i *item) Claims() engine.Claims {
	claims := engine.Claims{Owns: []engine.Thing{engine.Path(i.Path)}, Removes: i.Value == ""}
	if i.Path != "" {
		claims.Needs = []engine.Thing{engine.Path(path.Dir(i.Path))}
	}
	return claims
}

func (i *item) Watch(w *engine.Watch) { i.host.watch(w, i.Path) }

func (i *item) CheckApply(ctx context.Context, run *engine.Run) error {
	if err := i.host.step(ctx, run, "check "+i.Path); err != nil {
		return err
	}
	have := i.host.read(i.Path)
	if run.Output(outputs{have}); have == i.Value {
		return nil
	}
	content := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(have)), nil }
	return run.Change(engine.Change{
		Diff:      []engine.Diff{{Field: "value", Before: have, After: i.Value, Text: true}},
		Originals: []engine.Original{{Content: content}},
		Outputs:   outputs{i.Value},
		Apply: func() error {
			if err := i.host.step(ctx, run, "set "+i.Path); err != nil {
				return err
			}
			i.host.write(i.Path, i.Value)
			run.Output(outputs{i.Value})
			return i.host.script(ctx, run, "wrote "+i.Path)
		},
	})
}

func (i *item) Revert(ctx context.Context, run *engine.Run) error {
	originals, err := run.Originals()
	if err != nil || len(originals) == 0 {
		return err
	}
	return run.Change(engine.Change{Apply: func() error {
		if err := i.host.step(ctx, run, "restore "+i.Path); err != nil {
			return err
		}
		saved, err := originals[0].Open()
		if err != nil {
			return err
		}
		content, err := io.ReadAll(saved)
		i.host.write(i.Path, string(content))
		return errors.Join(err, saved.Close())
	}})
}

// task is like a command: it owns nothing, and runs once ever and when refreshed.
type task struct {
	Name string `tend:"name"`
	host *host
}

func (t *task) CheckApply(ctx context.Context, run *engine.Run) error {
	if err := t.host.step(ctx, run, "check "+t.Name); err != nil {
		return err
	}
	ran, err := run.Recall(new(bool))
	if run.Output(outputs{t.Name}); err != nil || ran && !run.Refreshed() {
		return err
	}
	return run.Change(engine.Change{Apply: func() error {
		if err := t.host.step(ctx, run, "run "+t.Name); err != nil {
			return err
		}
		return run.Remember(true)
	}})
}

func (t *task) Revert(ctx context.Context, run *engine.Run) error {
	return run.Change(engine.Change{Apply: func() error { return t.host.step(ctx, run, "unrun "+t.Name) }})
}

// reading is a data source of the value at a path.
type reading struct {
	Path string `tend:"path"`
	host *host
}

func (r *reading) Watch(w *engine.Watch) { r.host.watch(w, r.Path) }

func (r *reading) CheckApply(ctx context.Context, run *engine.Run) error {
	run.Output(outputs{r.host.read(r.Path)})
	return r.host.step(ctx, run, "check data "+r.Path)
}

func (h *host) makeKinds() map[string]*engine.Kind {
	newItem := func() engine.Resource { return &item{host: h} }
	return map[string]*engine.Kind{
		"item":     {Name: "item", New: newItem, Outputs: outputs{}},
		"precious": {Name: "precious", New: newItem, Precious: true},
		"task":     {Name: "task", New: func() engine.Resource { return &task{host: h} }, Slow: true, Outputs: outputs{}},
		"data":     {Name: "reading", New: func() engine.Resource { return &reading{host: h} }, Data: true, Outputs: outputs{}},
	}
}
