package engine_test

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/tend/tend/engine/resource"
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

func (i *item) Claims() resource.Claims {
	claims := resource.Claims{Owns: []resource.Thing{resource.Path(i.Path)}, Removes: i.Value == ""}
	if i.Path != "" {
		claims.Needs = []resource.Thing{resource.Path(path.Dir(i.Path))}
	}
	return claims
}

func (i *item) Watch(w resource.Watch) { i.host.watch(w, i.Path) }

func (i *item) CheckApply(ctx context.Context, run resource.Run) error {
	if err := i.host.step(ctx, run, "check "+i.Path); err != nil {
		return err
	}
	have := i.host.read(i.Path)
	run.Output(outputs{have})
	if have == i.Value {
		return nil
	}
	content := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(have)), nil }
	return run.Change(resource.Change{
		Diff:      []resource.Diff{{Field: "value", Before: have, After: i.Value, Text: true}},
		Originals: []resource.Original{{Content: content}},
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

func (i *item) Revert(ctx context.Context, run resource.Run) error {
	originals, err := run.Backups().Originals()
	if err != nil || len(originals) == 0 {
		return err
	}
	return run.Change(resource.Change{Apply: func() error {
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

func (t *task) CheckApply(ctx context.Context, run resource.Run) error {
	if err := t.host.step(ctx, run, "check "+t.Name); err != nil {
		return err
	}
	ran, err := run.State().Recall(new(bool))
	run.Output(outputs{t.Name})
	if err != nil || ran && !run.Cause().Refreshed {
		return err
	}
	return run.Change(resource.Change{Apply: func() error {
		if err := t.host.step(ctx, run, "run "+t.Name); err != nil {
			return err
		}
		return run.State().Remember(true)
	}})
}

func (t *task) Revert(ctx context.Context, run resource.Run) error {
	return run.Change(resource.Change{Apply: func() error { return t.host.step(ctx, run, "unrun "+t.Name) }})
}

// reading is a data source of the value at a path.
type reading struct {
	Path string `tend:"path"`
	host *host
}

func (r *reading) Watch(w resource.Watch) { r.host.watch(w, r.Path) }

func (r *reading) CheckApply(ctx context.Context, run resource.Run) error {
	run.Output(outputs{r.host.read(r.Path)})
	return r.host.step(ctx, run, "check data "+r.Path)
}

func (h *host) makeKinds() map[string]*resource.Kind {
	newItem := func() resource.Resource { return &item{host: h} }
	return map[string]*resource.Kind{
		"item":     {Name: "item", New: newItem, Outputs: outputs{}},
		"precious": {Name: "precious", New: newItem, NeverPrune: true},
		"task":     {Name: "task", New: func() resource.Resource { return &task{host: h} }, Slow: true, Outputs: outputs{}},
		"data":     {Name: "reading", New: func() resource.Resource { return &reading{host: h} }, Data: true, Outputs: outputs{}},
	}
}
