package file

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
)

// A reversion plans the return of a resource's originals.
type reversion struct {
	*plan
	// gone holds the places that will be removed, and directories those that will
	// be directories.
	gone, directories map[place]bool
	// needed holds the directories into which something returns.
	needed   map[place]bool
	stranded []stranded
}

// A restoration is all that is to return at one place.
type restoration struct {
	at place
	// whole is nil if tend changed only attributes.
	whole *goal
	// single holds the attributes that were saved alone, by the kind that had them.
	single map[kind]attributes
}

// stranded is an original that cannot return.
type stranded struct {
	at      place
	content content // nil unless it is a file
	reason  string
}

func revert(j job) error {
	return retryIfDisturbed(func() error {
		restorations, err := j.restorations()
		if err != nil {
			return err
		}
		r := &reversion{plan: &plan{job: j}, gone: map[place]bool{}, directories: map[place]bool{}, needed: map[place]bool{}}
		if err := r.describe(restorations); err != nil {
			return err
		}
		return r.carryOut()
	})
}

// restorations gathers the originals by place, with directories before their entries.
func (j job) restorations() ([]*restoration, error) {
	originals, err := j.run.Originals()
	if err != nil {
		return nil, err
	}
	byPlace := map[place]*restoration{}
	for _, saved := range originals {
		at, attribute, err := j.parsePart(saved.Part)
		if err != nil {
			return nil, err
		}
		if byPlace[at] == nil {
			byPlace[at] = &restoration{at: at, single: map[kind]attributes{}}
		}
		if err := byPlace[at].include(saved, attribute); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(byPlace), func(a, b *restoration) int {
		return cmp.Or(strings.Compare(a.at.root, b.at.root), strings.Compare(a.at.rel, b.at.rel))
	}), nil
}

func (r *restoration) include(saved engine.Saved, attribute string) error {
	var was original
	if err := saved.Decode(&was); err != nil {
		return err
	}
	if attribute != "" {
		r.single[was.Type] = was.attributes().or(r.singleOf(was.Type))
		return nil
	}
	want, err := was.goal(saved)
	r.whole = &want
	return err
}

func (r *restoration) singleOf(k kind) attributes {
	if single, ok := r.single[k]; ok {
		return single
	}
	return unmanaged()
}

func (r *restoration) removes() bool { return r.whole != nil && r.whole.kind == absentKind }

// describe plans removals from the leaves up, and then the rest from the top down.
func (r *reversion) describe(restorations []*restoration) error {
	if err := r.recall(); err != nil {
		return err
	}
	restorations = slices.DeleteFunc(restorations, r.handOver)
	for _, one := range slices.Backward(restorations) {
		if err := r.clear(one); err != nil {
			return err
		}
	}
	for _, one := range restorations {
		if !one.removes() {
			if err := r.restore(one); err != nil {
				return err
			}
		}
	}
	return nil
}

// handOver reports whether a place below now belongs to another resource.
func (r *reversion) handOver(one *restoration) bool {
	if r.nameOf(one.at) == "" || !r.run.Managed(one.at.claim()) {
		return false
	}
	r.strand(one, "another resource manages it now")
	return true
}

func (r *reversion) strand(one *restoration, reason string) {
	lost := stranded{at: one.at, reason: reason}
	if one.whole != nil {
		lost.content = one.whole.content
	}
	r.stranded = append(r.stranded, lost)
}

// clear plans the removal of what a killed run left, and of what was not there before.
func (r *reversion) clear(one *restoration) error {
	if err := r.visit(); err != nil || one.whole == nil {
		return err
	}
	leftover, err := r.temporary(one.at).inspect()
	if err != nil {
		return err
	}
	if leftover.exists() {
		r.gone[leftover.at] = true
		r.steps = append(r.steps, &step{have: leftover, want: absence(), rewrites: true})
	}
	if !one.removes() {
		for at := one.at; !at.isRoot(); at = at.parent() {
			r.needed[at.parent()] = true
		}
		return nil
	}
	have, err := one.at.inspect()
	if err != nil || !have.exists() {
		return err
	}
	r.gone[one.at], err = r.put(one, have, absence())
	return err
}

func (r *reversion) restore(one *restoration) error {
	have, err := one.at.inspect()
	if err != nil {
		return err
	}
	if r.wasPurged(one) && (have.kind == fileKind || have.kind == linkKind) {
		r.strand(one, "it was purged, and something else has taken its place")
		return nil
	}
	want := goal{kind: have.kind, attributes: unmanaged()}
	if one.whole != nil {
		want = *one.whole
	}
	if want.kind == have.kind {
		r.memo[r.nameOf(one.at)].spare(&want)
	}
	want.attributes = one.singleOf(want.kind).or(want.attributes)
	planned, err := r.put(one, have, want)
	r.directories[one.at] = planned && want.kind == directoryKind
	return err
}

// wasPurged reports whether the last thing that tend did below a directory was to
// leave no file or link at a place.
func (r *reversion) wasPurged(one *restoration) bool {
	last, known := r.memo[r.nameOf(one.at)]
	return one.whole != nil && !one.at.isRoot() && known && last.SHA256 == ""
}

// put plans a step, unless something that is not tend's is in the way.
func (r *reversion) put(one *restoration, have entry, want goal) (planned bool, err error) {
	var reason string
	switch {
	case have.kind == want.kind:
	case have.exists():
		reason, err = r.whyItStays(have)
	default:
		reason, err = r.whyNoRoom(have.at)
	}
	if err != nil {
		return false, err
	}
	if reason != "" {
		r.strand(one, reason)
		return false, nil
	}
	return true, r.add(have, want)
}

func (r *reversion) whyItStays(have entry) (reason string, err error) {
	if have.kind.isSpecial() {
		return "it is now a " + string(have.kind), nil
	}
	if mounted, err := have.at.isMountPoint(); mounted || err != nil {
		return "it is a mount point", err
	}
	children, err := have.children()
	stays := func(child entry) bool { return !r.gone[child.at] }
	if have.kind == directoryKind && (r.needed[have.at] || slices.ContainsFunc(children, stays)) {
		return "it is a directory that is not empty", err
	}
	return "", err
}

func (r *reversion) whyNoRoom(at place) (reason string, err error) {
	if at.isRoot() || r.directories[at.parent()] {
		return "", nil
	}
	if parent, err := at.parent().inspect(); err != nil || parent.kind != directoryKind {
		return "its directory is gone", err
	}
	return "", nil
}
