package file

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tend/tend/engine/resource"
)

const (
	// maxStepsPerChange bounds the originals in memory and the staged files on disk.
	maxStepsPerChange = 4096
	// quickEntries is how many entries a run may look at before it counts as slow.
	quickEntries = 256
	maxTries     = 8
)

// A job is one run of the resource at a path.
type job struct {
	ctx     context.Context
	run     resource.Run
	commits *committer
	// path is the real one, once it has been located.
	path string
}

// A plan gathers the steps that a job needs, and changes nothing until it is whole.
type plan struct {
	job
	// written is the path as the program has it.
	written string
	// root is what is at the job's path.
	root  entry
	steps []*step
	// outputs are those of the resource once the steps are done.
	outputs any

	visited      int
	differ       differ
	surroundings map[string]surroundings
	// unstuck is the first change that the filesystem accepted and did not keep.
	unstuck error
}

// newPlan finds where the job's path leads, and tells the engine.
func (j job) newPlan(follow bool) (*plan, error) {
	root, err := locate(j.path, follow)
	if err != nil {
		return nil, err
	}
	p := &plan{job: j, written: j.path, root: root}
	p.path = root.at.root
	return p, j.run.Neighbours().Locate(p.path)
}

// converge carries out the plan that describe makes.
func converge(j job, follow bool, describe func(*plan) error) error {
	return retryIfDisturbed(func() error {
		p, err := j.newPlan(follow)
		if err != nil {
			return err
		}
		if err := p.clearAfterCrash(); err != nil {
			return err
		}
		if err := describe(p); err != nil {
			return err
		}
		if err := p.carryOut(); err != nil {
			return err
		}
		if j.run.Cause().AfterCrash {
			p.removeLeftoverInTurn(p.root.at) // only now, since a download goes on from its own
		}
		return nil
	})
}

// retryIfDisturbed starts over if someone replaced or removed an entry in the
// middle of the work. That is how editors save, and no failure.
func retryIfDisturbed(work func() error) (err error) {
	for range maxTries {
		if err = work(); !errors.Is(err, errReplaced) && !errors.Is(err, errVanished) && !errors.Is(err, resource.ErrForgotten) {
			break
		}
	}
	return err
}

// addOwn plans the entry at the resource's own path, beside its other holders.
func (p *plan) addOwn(want goal) error {
	have := p.root
	if err := p.makeWay(have, want); err != nil {
		return err
	}
	rewrites, err := p.needsRewrite(have, want)
	if err != nil {
		return err
	}
	if rewrites || want.secret {
		others := p.holdersOf(have.at).active()
		if claimed := others.mode(); claimed != unset && have.kind != want.kind && want.attributes[modeBits] == unset {
			want.attributes[modeBits] = claimed &^ setIDBits // so that it is never more open
		}
		others.protect(have, &want, rewrites)
		if err := p.refuseToBreakLines(want, others, rewrites); err != nil {
			return err
		}
	}
	return p.addStep(have, want, rewrites)
}

// add plans a step, unless the entry meets the goal.
func (p *plan) add(have entry, want goal) error {
	rewrites, err := p.needsRewrite(have, want)
	if err != nil {
		return err
	}
	return p.addStep(have, want, rewrites)
}

func (p *plan) addStep(have entry, want goal, rewrites bool) (err error) {
	if !rewrites && want.attributes.holdIn(have.attributes) {
		return nil
	}
	s := &step{have: have, want: want, rewrites: rewrites}
	s.shared = len(p.holdersOf(have.at)) > 0
	err = p.refuseOtherAccounts(s)
	if err != nil {
		return err
	}
	s.dropSetIDBits()
	if s.xattrs, err = have.xattrs(); err != nil {
		return err
	}
	if s.last, err = p.recall(have.at); err != nil {
		return err
	}
	s.diffs, err = p.differ.describe(p.job, s)
	p.steps = append(p.steps, s)
	return err
}

func (p *plan) needsRewrite(have entry, want goal) (bool, error) {
	switch _, unreadable := want.content.(deferred); {
	case have.kind != want.kind, unreadable, want.relink:
		return true, nil
	case want.target != "":
		return have.target != want.target, nil
	case want.content == nil:
		return false, nil
	}
	same, err := p.equal(have, want.content)
	if err != nil || !same || want.xattrs == nil {
		return !same, err
	}
	extended, err := have.xattrs()
	return !maps.Equal(extended, want.xattrs), err
}

// dropSetIDBits keeps whoever can write in a tree from having their setuid
// program given to another user.
func (s *step) dropSetIDBits() {
	have, want := s.have.attributes, &s.want.attributes
	if s.have.kind == fileKind && s.keepsKind() && !s.have.at.isRoot() && want[modeBits] == unset && want.changesOwnership(have) {
		want[modeBits] = have[modeBits] &^ setIDBits
	}
}

// makeWay refuses to replace anything but a file, a link or an empty directory.
func (p *plan) makeWay(have entry, want goal) error {
	if !have.exists() || have.kind == want.kind {
		return nil
	}
	if have.kind.isSpecial() {
		return &obstacle{have.at, "a " + string(have.kind)}
	}
	if err := refuseMountPoint(have.at); err != nil {
		return err
	}
	children, err := have.children()
	if slices.ContainsFunc(children, func(child entry) bool { return !p.run.Neighbours().WouldBeGone(child.at.thing()) }) {
		return &obstacle{have.at, "a directory that is not empty"}
	}
	return err
}

// An obstacle is something in the way that only force removes.
type obstacle struct {
	at   place
	what string
}

func (o *obstacle) Error() string { return fmt.Sprintf("%s is %s, so it is left alone", o.at, o.what) }

func refuseMountPoint(at place) error {
	mounted, err := at.isMountPoint()
	if mounted {
		return fmt.Errorf("%s is a mount point, so it cannot be removed", at)
	}
	return err
}

// visit is called for each entry of a tree.
func (p *plan) visit() error {
	if p.visited++; p.visited == quickEntries {
		p.run.Worker().Slow()
	}
	return context.Cause(p.ctx)
}

func (p *plan) carryOut() error {
	for steps := range slices.Chunk(p.steps, maxStepsPerChange) {
		if err := p.change(steps); err != nil {
			return err
		}
	}
	return p.unstuck
}

func (p *plan) change(steps []*step) error {
	parents, err := p.missingParents(steps)
	if err != nil {
		return err
	}
	strays, err := p.laterStrays(steps)
	if err != nil {
		return err
	}
	originals, err := p.originals(parents, steps)
	if err != nil {
		return err
	}
	return p.changeInTurn(steps, resource.Change{
		Diff:       diffsOf(steps),
		Paths:      pathsOf(parents, steps),
		Replaced:   replacedBy(steps),
		Originals:  originals,
		Interim:    interim(steps),
		Overwrites: p.overwrites(steps),
		Outputs:    p.outputs,
		Apply:      func() error { return p.apply(parents, strays, steps) },
	})
}

func (p *plan) apply(parents []parent, strays []entry, steps []*step) error {
	if err := p.rescueStrays(strays); err != nil {
		return resource.Untouched(err)
	}
	w := &writer{plan: p}
	err := w.finish(w.perform(parents, steps))
	if !w.touched {
		return err
	}
	p.run.Output(p.outputs)
	return errors.Join(err, p.remember(steps))
}
