package packages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// revertPlan gathers what a revert brings back.
type revertPlan struct {
	*convergence
	goals map[string]goal
	// reverted are the originals that have no use afterwards.
	reverted []resource.Saved
	// toRestore are the packages that were removed for the sake of one that goes, and
	// blocked those that were for one that stays.
	toRestore map[string]manager.Package
	blocked   map[string]bool
	// lost are those of which no original was kept.
	lost []string
}

func (r *packageSet) Revert(ctx context.Context, run resource.Run) error {
	c, err := r.begin(ctx, run)
	if err != nil {
		return err
	}
	c.reverting = true
	c.db, err = c.host.database.Get()
	if err != nil {
		return err
	}
	saved, err := c.originals()
	v := &revertPlan{convergence: c, goals: map[string]goal{}, toRestore: map[string]manager.Package{}, blocked: map[string]bool{}}
	for i := 0; err == nil && i < len(saved); i++ {
		err = v.consider(saved[i])
	}
	if err != nil || len(saved) == 0 {
		return err
	}
	v.addRestored()
	err = c.converge(slices.SortedFunc(maps.Values(v.goals), func(a, b goal) int { return strings.Compare(a.name, b.name) }))
	if err != nil {
		return err
	}
	return v.finish()
}

// originals adds those of the package that meets a virtual name, which another block may have installed.
func (c *convergence) originals() ([]resource.Saved, error) {
	saved, err := c.run.Backups().Originals()
	for _, name := range c.names() {
		if c.run.Cause().Undoing || c.removes() || c.db.Get(name).Present() {
			continue
		}
		providers := c.db.Providers(name)
		if len(providers) == 1 && !slices.ContainsFunc(saved, func(s resource.Saved) bool { return s.Of == claim(providers[0]) }) {
			more, failure := c.run.Backups().OriginalsOf(claim(providers[0]))
			saved, err = append(saved, more...), errors.Join(err, failure)
		}
	}
	return saved, err
}

// consider takes the originals in their order, so that a package's state follows its hold.
func (v *revertPlan) consider(saved resource.Saved) error {
	var was manager.Package
	m, err := v.recall(saved.Of.Name)
	err = errors.Join(err, saved.Decode(&was))
	if err != nil {
		return err
	}
	others := v.remaining(saved.Of.Name)
	stays := others.Hold(resource.PartState)
	released := func(part string) bool {
		return !stays || v.run.Neighbours().Claimed(saved.Of, part) && !others.Hold(part)
	}
	g := v.goals[was.Name]
	g.name = was.Name
	switch {
	case strings.HasPrefix(saved.Part, displacedPart) && stays:
		v.blocked[was.Name] = true
		return nil
	case strings.HasPrefix(saved.Part, displacedPart):
		v.toRestore[was.Name] = was
	case saved.Part == holdPart && released(holdPart):
		g.hold = &was.Held
		v.goals[g.name] = g
	case saved.Part == resource.PartState && !stays:
		v.goals[g.name] = v.restored(g, was, m)
		v.autoremove, v.lost = union(v.autoremove, m.Brought), union(v.lost, m.Displaced)
	case saved.Part == resource.PartState && released(versionPart) && was.Status == manager.Installed && others.WantState(present):
		g = v.restored(g, was, m)
		if others.Hold(holdPart) {
			g.hold = new(v.db.Get(g.name).Held)
		}
		v.goals[g.name] = g
	default:
		return nil
	}
	v.reverted = append(v.reverted, saved)
	return nil
}

// addRestored leaves a package that has an original of its own to that.
func (v *revertPlan) addRestored() {
	for _, name := range slices.Sorted(maps.Keys(v.toRestore)) {
		if v.blocked[name] || v.goals[name].state == absent || v.db.Get(name).Present() || v.remaining(name).WantState(absent) {
			continue
		}
		v.returning = append(v.returning, name)
		if v.goals[name].state == "" {
			v.goals[name] = v.restored(goal{name: name}, v.toRestore[name], memo{})
		}
	}
}

// restored never purges: that may destroy data which the package has made since.
func (v *revertPlan) restored(g goal, was manager.Package, m memo) goal {
	switch {
	case was.Status == manager.Installed && v.db.Get(was.Name).Older != "":
		v.run.Note("the versions of %s stay side by side, since one may be the running kernel", was.Name)
	case was.Status == manager.Installed:
		g.state, g.version = present, was.Version
	case was.Present(), m.Found && !v.run.Cause().Undoing:
		v.run.Note("%s stays, since it was there before tend", was.Name)
	default:
		g.state = absent
	}
	if was.Status != manager.Gone && v.db.Get(was.Name).Status == manager.Gone && v.State == purged {
		v.run.Warn("the configuration of %s was purged, which cannot be undone", was.Name)
	}
	// A hold that tend has kept all along, or that it is about to release, is no obstacle.
	if v.Hold != nil && g.hold == nil {
		g.hold = &was.Held
	}
	return g
}

func (v *revertPlan) finish() error {
	missing := slices.DeleteFunc(v.lost, func(name string) bool { return v.db.Get(name).Present() })
	if len(missing) > 0 {
		v.run.Warn("the transaction also removed %s, which a revert does not bring back", strings.Join(missing, ", "))
	}
	return resource.ForgetReverted(v.run, v.reverted)
}
