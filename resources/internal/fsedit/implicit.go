package fsedit

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/tend/tend/engine/resource"
)

// An ImplicitDirectory is one that a resource needs and does not manage, such as a mount point.
// It is made and removed as the parent of a file is.
type ImplicitDirectory struct {
	plan *Plan
	path string
}

// NewImplicitDirectory returns one for a single run.
func NewImplicitDirectory(ctx context.Context, run resource.Run, path string) ImplicitDirectory {
	return ImplicitDirectory{&Plan{job: job{ctx: ctx, run: run}}, path}
}

// inside returns a place whose parent is the directory.
func (d ImplicitDirectory) inside() place { return place{root: filepath.Join(RealPath(d.path), "_")} }

// PlanMake returns a change that makes what is missing, for the caller to add to.
func (d ImplicitDirectory) PlanMake() (*LiveChange, error) {
	var missing []parent
	found, err := Stat(d.path)
	if err == nil && !found.Exists() {
		missing, err = d.plan.missingAbove(d.inside())
		err = cmp.Or(refuseDanglingLink(d.path), err)
	}
	real := RealPath(d.path)
	return &LiveChange{
		Originals: append(parentOriginals(missing), touch(real)),
		Paths:     append(pathsOf(missing, nil), real),
		Apply: func() error {
			var err error
			for i := 0; i < len(missing) && err == nil && d.plan.undoing(); i++ { // an undo saves none by itself
				err = d.plan.run.Backups().Preserve(parentOriginals(missing)[i])
			}
			w := &writer{Plan: d.plan}
			return cmp.Or(err, w.makeParents(missing), w.flushNow())
		},
	}, err
}

// Made returns the directories that tend made for it and that nothing else holds.
func (d ImplicitDirectory) Made() ([]string, error) {
	made, err := d.plan.madeParents(d.inside())
	return pathsOfChains([][]place{made}), err
}

// Remove removes those, as far as they are empty.
func (d ImplicitDirectory) Remove() error {
	w := &writer{Plan: d.plan}
	made, err := w.madeParents(d.inside())
	return cmp.Or(err, w.removeParents(made), w.flushNow())
}
