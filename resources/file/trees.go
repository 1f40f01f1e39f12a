package file

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
)

// A tree yields to whatever is claimed within it: to a resource at a path for the parts
// that it claims, and to a tree further down for the entries that this brings.

// A supplier is a tree that can tell what it brings.
type supplier interface {
	// supply returns its goal for a relative path, which is absent if it has none. It fails
	// if that cannot be known, as when its source is yet to come.
	supply(j job, rel string) (goal, error)
}

// A Filler is a tree of another package that can tell which entries are its own.
type Filler interface {
	Fills(rel string) bool
}

var errUnknownEntry = errors.New("what it brings is not known")

// otherTree is a resource that fills a directory.
type otherTree struct {
	resource.Holder
	root string
}

func (t otherTree) supply(j job, at place) (goal, error) {
	rel := strings.TrimPrefix(strings.TrimPrefix(at.String(), t.root), "/")
	switch resource := t.Resource.(type) {
	case supplier:
		return resource.supply(j, rel)
	case Filler:
		if resource.Fills(rel) {
			return goal{}, errUnknownEntry
		}
	}
	return absence(), nil
}

// surroundings is what the holders of a directory and of those above it mean for its entries.
type surroundings struct {
	trees []otherTree
	// recursing are the nearest directory resources, as far as they have recurse, and
	// recursingAt is their path.
	recursing   []*directory
	recursingAt string
}

// around asks the engine once for each directory.
func (p *plan) around(dir string) surroundings {
	s, known := p.surroundings[dir]
	if known {
		return s
	}
	if dir != "/" {
		s = p.around(filepath.Dir(dir))
	}
	here := p.holdersOf(place{root: dir})
	if len(here.active().owners()) > 0 || dir == p.path && p.run.Neighbours().Claimed(resource.Path(dir), resource.PartState) {
		s.recursing, s.recursingAt = nil, dir
	}
	for _, h := range here.active() {
		if d, ok := h.Resource.(*directory); ok && d.Recurse && d.State != stateAbsent {
			s.recursing = append(s.recursing, d)
		}
	}
	s.trees = appendTrees(slices.Clip(s.trees), here, dir)
	if p.surroundings == nil {
		p.surroundings = map[string]surroundings{}
	}
	p.surroundings[dir] = s
	return s
}

func appendTrees(trees []otherTree, here holders, dir string) []otherTree {
	for _, h := range here {
		if h.Holds(resource.PartTree) {
			trees = append(trees, otherTree{h, dir})
		}
	}
	return trees
}

// treesOver returns the other trees at or above a place.
func (p *plan) treesOver(at place, here holders) []otherTree {
	return appendTrees(slices.Clip(p.around(filepath.Dir(at.String())).trees), here, at.String())
}

// supplierOf returns the first of the chosen trees that brings an entry, or may.
func (p *plan) supplierOf(at place, here holders, chosen func(resource.Holder) bool) (otherTree, bool) {
	for _, t := range p.treesOver(at, here) {
		if !chosen(t.Holder) {
			continue
		}
		if t.brings(p.job, at) {
			return t, true
		}
	}
	return otherTree{}, false
}

// mayTakeOver reports whether its revert brings back the originals that it is left.
func (t otherTree) mayTakeOver() bool {
	_, isMount := t.Resource.(*mount)
	return !isMount
}

// brings goes by the journal for a tree that has left, whose source may have changed or gone.
func (t otherTree) brings(j job, at place) bool {
	if !t.Active() {
		touched, err := j.run.Neighbours().TouchedBy(t.Holder, at.thing())
		return touched || err != nil
	}
	want, err := t.supply(j, at)
	return err != nil || want.kind != absentKind
}

// inherited returns the attributes that a directory with recurse asks of an entry, and
// the path of that directory.
func (p *plan) inherited(at place, k kind) (attributes, string) {
	s, all := p.around(filepath.Dir(at.String())), unmanaged()
	for _, d := range s.recursing {
		if managed, err := lookUpAttributes(d.Mode, d.Owner, d.Group); err == nil { // it reports its own error
			all = all.or(recursive(managed, k))
		}
	}
	return all, s.recursingAt
}

// A share is what is left to a tree of one of its entries.
type share struct {
	goal
	// yielded says that the entry is another's, with all below it.
	yielded bool
	// rivals are the trees at the same path as this one that bring the entry too.
	rivals []otherTree
}

// shareOf takes what a tree brings, and the attributes that its arguments ask for.
func (p *plan) shareOf(have entry, brought goal, asked attributes) (s share, err error) {
	here := p.holdersOf(have.at).active()
	if p.run.Neighbours().Reserved(have.at.thing()) || takesOver(here.owners(), brought.kind) {
		return share{yielded: true}, nil
	}
	s.goal = brought
	inherited, from := p.inherited(have.at, brought.kind)
	if len(from) > len(p.path) {
		asked = inherited.or(asked)
	}
	s.attributes = asked.or(inherited).or(brought.attributes)
	p.yieldToTrees(&s, have, here)
	if s.yielded {
		return s, nil
	}
	if here.holdSecret() && s.attributes[modeBits] != unset && s.kind == fileKind {
		s.attributes[modeBits] &^= otherBits
	}
	here.keepAttributes(have, &s.goal)
	if s.content != nil {
		s.content, err = p.withLines(s.content, have, here)
	}
	return s, err
}

// takesOver reports whether the owners of a path leave a tree nothing of its entry.
func takesOver(owners holders, brought kind) bool {
	return brought != directoryKind && owners.holdData() || slices.ContainsFunc(owners, func(h resource.Holder) bool {
		state, _ := h.Want(resource.PartState)
		return state != "" && state != string(brought)
	})
}

func (p *plan) yieldToTrees(s *share, have entry, here holders) {
	for _, t := range p.treesOver(have.at, here) {
		if _, isMount := t.Resource.(*mount); isMount || !t.Active() || len(t.root) < len(p.path) {
			continue
		}
		_, tells := t.Resource.(supplier)
		theirs, err := t.supply(p.job, have.at)
		switch {
		case !tells:
			s.yielded = t.root != p.path // at the same path, the checkout yields
		case err != nil || theirs.kind == absentKind:
		case theirs.kind == directoryKind && s.kind == directoryKind:
			if have.kind == directoryKind {
				s.attributes = unmanaged()
			}
		case t.root == p.path:
			s.rivals = append(s.rivals, t)
		default:
			s.yielded = true
		}
		if s.yielded {
			return
		}
	}
}

// addShare plans an entry of a tree, unless a rival would undo that.
func (p *plan) addShare(have entry, s share, brought goal) error {
	before := len(p.steps)
	if err := p.add(have, s.goal); err != nil || len(p.steps) == before {
		return err
	}
	for _, rival := range s.rivals {
		theirs, err := rival.supply(p.job, have.at)
		if err != nil {
			return err
		}
		if same, err := p.sameGoal(brought, theirs); err != nil {
			return err
		} else if !same {
			return p.run.Neighbours().Disagree(rival.Holder, have.at.thing(), "what it is")
		}
	}
	return nil
}

func (j job) sameGoal(a, b goal) (bool, error) {
	if a.kind != b.kind || a.target != b.target || a.attributes.or(b.attributes) != b.attributes.or(a.attributes) {
		return false, nil
	}
	if a.kind != fileKind {
		return true, nil
	}
	first, err := j.digest(a.content)
	if err != nil {
		return false, err
	}
	second, err := j.digest(b.content)
	return first == second, err
}
