package file

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine"
)

const (
	// maxStepsPerChange bounds the originals in memory and the staged files on disk.
	maxStepsPerChange = 4096
	// quickEntries is how many entries a run may look at before it counts as slow.
	quickEntries = 256
	maxTries     = 4
)

// A job is one run of the resource at a path.
type job struct {
	ctx     context.Context
	run     *engine.Run
	commits *committer
	path    string
}

// A plan gathers the steps that a job needs, and changes nothing until it is whole.
type plan struct {
	job
	steps []*step
	// outputs are those of the resource once the steps are done.
	outputs any

	visited int
	differ  differ
	memo    memo // nil until it is needed
	// unstuck is the first change that the filesystem accepted and did not keep.
	unstuck error
}

// converge carries out the plan that describe makes.
func converge(j job, describe func(*plan) error) error {
	attempted, err := j.attemptedBeforeCrash()
	if err != nil {
		return err
	}
	for _, at := range attempted {
		if !at.isRoot() {
			j.removeLeftover(at) // first, or it would keep its directory from being purged
		}
	}
	err = retryIfDisturbed(func() error {
		p := &plan{job: j}
		if err := describe(p); err != nil || len(p.steps) == 0 {
			return err
		}
		return p.carryOut()
	})
	for _, at := range attempted {
		if at.isRoot() && err == nil {
			j.removeLeftover(at) // only now, since a download goes on from its own
		}
	}
	return err
}

// retryIfDisturbed starts over if someone replaced or removed an entry in the
// middle of the work. That is how editors save, and no failure.
func retryIfDisturbed(work func() error) (err error) {
	for range maxTries {
		if err = work(); !errors.Is(err, errReplaced) && !errors.Is(err, errVanished) {
			break
		}
	}
	return err
}

// add plans a step, unless the entry meets the goal.
func (p *plan) add(have entry, want goal) error {
	rewrites, err := p.needsRewrite(have, want)
	if err != nil || !rewrites && want.attributes.holdIn(have.attributes) {
		return err
	}
	s := &step{have: have, want: want, rewrites: rewrites}
	s.dropSetIDBits()
	if s.xattrs, err = have.xattrs(); err != nil {
		return err
	}
	s.diffs, err = p.differ.describe(p.job, s)
	p.steps = append(p.steps, s)
	return err
}

func (p *plan) needsRewrite(have entry, want goal) (bool, error) {
	switch _, unreadable := want.content.(deferred); {
	case have.kind != want.kind, unreadable:
		return true, nil
	case want.target != "":
		return have.target != want.target, nil
	case want.content == nil:
		return false, nil
	}
	same, err := p.equal(have, want.content)
	return !same, err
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
	if len(children) > 0 {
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
		p.run.Slow()
	}
	return context.Cause(p.ctx)
}

func (p *plan) carryOut() error {
	if err := p.recall(); err != nil {
		return err
	}
	for steps := range slices.Chunk(p.steps, maxStepsPerChange) {
		parents, err := surveyWay(steps)
		if err != nil {
			return err
		}
		err = p.run.Change(engine.Change{
			Diff:       diffsOf(steps),
			Paths:      pathsOf(parents, steps),
			Originals:  p.originals(parents, steps),
			Interim:    p.interim(steps),
			Overwrites: p.overwrites(steps),
			Outputs:    p.outputs,
			Apply:      func() error { return p.apply(parents, steps) },
		})
		if err != nil {
			return err
		}
	}
	return p.unstuck
}

func (p *plan) apply(parents []place, steps []*step) error {
	w := &writer{plan: p}
	err := w.finish(w.perform(parents, steps))
	if !w.touched {
		return err
	}
	p.run.Output(p.outputs)
	return errors.Join(err, p.run.Remember(p.memo))
}
