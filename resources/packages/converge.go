package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// convergence is one check of a resource, or its revert.
type convergence struct {
	*packageSet
	host      *host
	ctx       context.Context
	run       resource.Run
	reverting bool
	// autoremove has the dependencies that came with what a revert removes.
	autoremove []string

	db       *manager.Database
	resolved []goal
	steps    []*step
	// displaced are the others that the steps remove, and returning those that a revert brings back.
	displaced, returning []string
	// problems are those of single names, which fail alone.
	problems []error
}

func (r *packageSet) begin(ctx context.Context, run resource.Run) (c *convergence, err error) {
	c = &convergence{packageSet: r, ctx: ctx, run: run}
	c.host, err = r.shared.host()
	return c, err
}

func (c *convergence) converge(goals []goal) (err error) {
	c.db, err = c.settledDatabase(goals)
	if err != nil {
		return err
	}
	for i, g := range goals {
		goals[i] = c.merged(g)
	}
	order := &order{ctx: c.ctx}
	c.resolved = goals
	if !c.allMet(goals) {
		defer c.host.queue.expect(order)()
		if err := c.plan(goals); err != nil {
			return admin.Explain(c.run, err)
		}
	}
	if err := c.rememberFound(); err != nil {
		return err
	}
	c.run.Output(c.outputs(nil))
	if c.steps != nil {
		err = c.change(order)
	}
	return errors.Join(append(c.problems, err)...)
}

func (c *convergence) allMet(goals []goal) bool {
	return !slices.ContainsFunc(goals, func(g goal) bool {
		have := c.db.Get(g.name)
		return !g.isMet(have) || g.needsIndex(have)
	})
}

// settledDatabase does not take the middle of somebody's upgrade for drift. It also
// waits out a removal, so that no dependent starts a service that is being removed.
func (c *convergence) settledDatabase(goals []goal) (_ *manager.Database, err error) {
	c.db, err = c.host.database.Get()
	if err != nil || c.run.Info().Dry {
		return c.db, err
	}
	unsettled := func(g goal) bool { return !g.isMet(c.db.Get(g.name)) || c.db.Get(g.name).Leaving }
	if !slices.ContainsFunc(goals, unsettled) {
		return c.db, nil
	}
	if !manager.Locked(c.host.layout.Locks) {
		return c.host.database.Get() // whoever held it may have finished since the read
	}
	c.run.Report(resource.Step{Status: "waiting", Detail: "another process holds the package manager's lock"})
	err = resource.Idle(c.run, func() error { return manager.AwaitLocks(c.ctx, c.host.layout.Locks) })
	if err != nil {
		return nil, err
	}
	return c.host.database.Get()
}

func (c *convergence) plan(goals []goal) error {
	q := &query{ctx: c.ctx, maxAge: c.MaxAge, mayRefresh: !c.run.Info().Dry}
	for _, g := range goals {
		if have := c.db.Get(g.name); g.needsIndex(have) {
			g.name = have.Name
			q.goals = append(q.goals, g)
		}
	}
	if err := c.host.catalog.batch.Do(c.run, q); err != nil {
		return err
	}
	if q.refreshErr != nil {
		c.run.Warn("the index could not be fully refreshed: %v", admin.Explain(c.run, q.refreshErr))
	}
	c.resolved = nil
	for _, g := range goals {
		err := c.planGoal(g, q)
		if err != nil && slices.Contains(c.returning, g.name) {
			return c.cannotReturn(err)
		} else if err != nil {
			c.fail(err)
		}
	}
	return c.findDisplaced()
}

func (c *convergence) planGoal(g goal, q *query) error {
	g.name = c.db.Canonical(g.name)
	offer := q.offers[g.name]
	if g.needsIndex(c.db.Get(g.name)) && g.file == "" {
		if c.reverting && g.version != "" && offer.Candidate != "" && !c.db.Get(g.name).Present() && !slices.Contains(offer.Versions, g.version) {
			c.run.Warn("%s %s is no longer to be had, so it comes back as %s", g.name, g.version, offer.Candidate)
			g.version = ""
		}
		if resolved, err := g.resolve(c.db, offer); err == nil {
			g = resolved
		} else if q.outdated && c.run.Info().Dry {
			c.run.Warn("%v; the index is due for a refresh, which may change that", err)
		} else {
			return err
		}
	}
	c.resolved = append(c.resolved, g)
	s := &step{goal: g, have: c.db.Get(g.name), expected: offer.Candidate, options: c.options(g), alone: c.reverting}
	switch {
	case g.isMet(s.have):
		return nil
	case g.isHeldBack(s.have):
		return fmt.Errorf("%s is on hold: set hold to true or false for tend to change it all the same", g.name)
	}
	c.steps = append(c.steps, s)
	return nil
}

// fail records the problem of one name. A revert reports what it cannot undo, and goes on.
func (c *convergence) fail(err error) {
	if c.reverting {
		c.run.Warn("%v, so it stays as it is", err)
	} else {
		c.problems = append(c.problems, err)
	}
}

func (c *convergence) change(o *order) error {
	change := resource.Change{Apply: func() error { return c.apply(o) }}
	for _, s := range c.steps {
		change.Diff = append(change.Diff, s.diffs()...)
		change.Originals = append(change.Originals, s.originals()...)
	}
	err := c.addDisplaced(&change)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(c.steps, func(s *step) bool { return s.installs() && s.version == "" && s.expected == "" }) {
		change.Outputs = c.outputs(c.steps)
	}
	if err := c.run.Change(change); !errors.Is(err, errAllRefused) {
		return err
	}
	return nil
}

// errAllRefused keeps a revert that had to leave everything from reporting a change.
var errAllRefused = errors.New("nothing could be reverted")

func (c *convergence) apply(o *order) (err error) {
	if err := admin.NeedRoot("packages"); err != nil {
		return err
	}
	o.steps, o.wanted, o.autoremove = c.steps, c.wanted, c.autoremove
	c.run.Report(resource.Step{Status: "running", Detail: "the package manager"})
	c.run.Worker().Idle(func() { c.host.queue.place(o) })
	c.db, err = c.host.database.Get()
	if err != nil {
		return err
	}
	c.run.Output(c.outputs(nil))
	for _, note := range o.notes {
		c.run.Note("%s", note)
	}
	var failures []error
	touched := slices.ContainsFunc(c.displaced, func(name string) bool { return !c.db.Get(name).Present() })
	for _, s := range c.steps {
		touched = touched || c.db.Get(s.name) != s.have
		if _, refused := errors.AsType[refusal](s.err); refused && c.reverting {
			c.fail(s.err)
		} else if s.err != nil {
			failures = append(failures, admin.Explain(c.run, fmt.Errorf("%s: %w", s.name, s.err)))
		}
	}
	err = errors.Join(append(failures, c.rememberOutcome(o))...)
	if !touched {
		if err == nil && c.reverting {
			err = errAllRefused
		}
		return resource.Untouched(err)
	}
	return err
}

// wanted returns the names that this or any other resource wants installed.
func (c *convergence) wanted() (names []string) {
	resources := c.run.Neighbours().Others()
	if !c.reverting {
		resources = append(resources, c.packageSet)
	}
	for _, other := range resources {
		if r, ok := other.(*packageSet); ok && !r.removes() {
			names = append(names, r.names()...)
		}
	}
	return names
}

// outputs are as the database has them once the steps are taken.
func (c *convergence) outputs(steps []*step) (out outputs) {
	if !c.run.Info().WantsOutputs {
		return out
	}
	out.Versions = map[string]string{}
	for _, g := range c.resolved {
		if have := c.db.Get(g.name); have.Status == manager.Installed {
			out.Versions[g.written] = cmp.Or(g.versionOf(have), have.Version)
		}
	}
	for _, s := range steps {
		if !s.installs() {
			delete(out.Versions, s.written)
		} else if s.movesFiles() {
			out.Versions[s.written] = cmp.Or(s.version, s.expected)
		}
	}
	if version, ok := out.Versions[c.Name]; ok {
		out.Version = &version
	}
	return out
}
