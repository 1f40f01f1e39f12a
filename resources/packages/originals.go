package packages

import (
	"errors"
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// A package keeps its originals, whichever block has it. Each is a [manager.Package]: one
// under [resource.PartState] for its files, one under [holdPart], and one for each other
// package that was removed for its sake, under displacedPart and that one's name.
const displacedPart = "displaced "

// memo is what a revert must know of a package beyond its originals.
type memo struct {
	// Found says that it was there when tend first looked. Such a one is not tend's to
	// remove, even if tend has had to install it again.
	Found bool `json:"found,omitempty"`
	// Brought are the others that its transactions installed.
	Brought []string `json:"brought,omitempty"`
	// Displaced are others that they removed, and of which no original was kept.
	Displaced []string `json:"displaced,omitempty"`
}

func (c *convergence) recall(name string) (m memo, err error) {
	_, err = c.run.State().RecallOf(claim(name), &m)
	return m, err
}

func (s *step) originals() (originals []resource.Original) {
	if s.movesFiles() {
		originals = append(originals, resource.Original{Of: claim(s.name), Part: resource.PartState, State: s.have})
	}
	if s.movesHold() {
		originals = append(originals, resource.Original{Of: claim(s.name), Part: holdPart, State: s.have})
	}
	return originals
}

func (c *convergence) rememberFound() error {
	if c.reverting {
		return nil
	}
	for _, g := range c.resolved {
		have := c.db.Get(g.name)
		seen, err := c.run.State().RecallOf(claim(have.Name), &struct{}{})
		if err == nil && !seen {
			err = c.run.State().RememberOf(claim(have.Name), memo{Found: have.Present()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *convergence) rememberOutcome(o *order) (err error) {
	if c.reverting {
		return nil
	}
	for _, s := range c.steps {
		err = errors.Join(err, c.rememberStep(s, o.brought))
	}
	return err
}

// rememberStep also drops the originals of a step that failed and changed nothing,
// or a revert would remove what somebody then installs by hand.
func (c *convergence) rememberStep(s *step, brought []string) error {
	m, err := c.recall(s.name)
	saved, listErr := c.run.Backups().OriginalsOf(claim(s.name))
	err = errors.Join(err, listErr)
	if err != nil {
		return err
	}
	kept := false
	for _, original := range saved {
		var was manager.Package
		if original.Decode(&was) == nil && sameState(was, c.db.Get(was.Name)) {
			err = errors.Join(err, c.run.Backups().Forget(original))
		} else {
			kept = true
		}
	}
	if !kept && !m.Found {
		return errors.Join(err, c.run.State().ForgetMemoOf(claim(s.name)))
	}
	m.Brought = union(m.Brought, brought)
	return errors.Join(err, c.run.State().RememberOf(claim(s.name), m))
}

func sameState(a, b manager.Package) bool {
	return a.Status == b.Status && a.Version == b.Version && a.Held == b.Held
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
