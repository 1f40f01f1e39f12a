package file

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
)

// A tree plans a directory and what is below it.
type tree struct {
	*plan
	*directory
	// managed holds the directory's mode, owner and group arguments.
	managed attributes
	// keepsOut is set while it mirrors into a directory that another resource manages.
	keepsOut bool
}

// checkRoot lets only force remove a file or link at the directory's own path,
// unless tend itself put it there, as a resource of another kind.
func (t *tree) checkRoot(have entry) error {
	if t.Force || have.kind != fileKind && have.kind != linkKind {
		return nil
	}
	own, err := t.isOwnWork(have)
	if own || err != nil {
		return err
	}
	return suggestForce(&obstacle{have.at, "a " + string(have.kind) + " and not a directory"})
}

func suggestForce(err error) error {
	if errors.As(err, new(*obstacle)) {
		return fmt.Errorf("%w; force = true would remove it", err)
	}
	return err
}

func (t *tree) describeRoot(have, source entry) error {
	want := t.goalFor(directoryKind)
	if !t.Recurse {
		want.attributes = t.managed
	}
	if have.kind != directoryKind {
		if claimed := t.holdersOf(have.at).active().mode(); claimed != unset && want.attributes[modeBits] == unset {
			want.attributes[modeBits] = claimed
		}
	}
	if err := t.put(have, want); err != nil || !t.Recurse && !t.Purge && !source.exists() {
		return err
	}
	return t.fill(have, source, t.Purge && !t.holdersOf(have.at).active().fillWhole())
}

// goalFor returns what recurse asks of an entry of one kind.
func (t *tree) goalFor(k kind) goal {
	want := goal{kind: k, attributes: unmanaged(), owner: t.Owner, group: t.Group}
	if t.Recurse {
		want.attributes = recursive(t.managed, k)
	}
	return want
}

// recursive returns what a directory's attributes mean for an entry below it.
func recursive(managed attributes, k kind) attributes {
	switch permissions := &managed[modeBits]; {
	case *permissions == unset:
	case k == directoryKind:
		*permissions = searchable(*permissions)
	case k == fileKind:
		*permissions &= permissionBits
	default:
		*permissions = unset
	}
	return managed
}

// searchable lets whoever may read a directory search it.
func searchable(permissions int) int { return permissions | (permissions&0o444)>>2 }

// put plans one entry, and the removal of what is in its way.
func (t *tree) put(have entry, want goal) error {
	if err := t.clearWay(have, want); err != nil {
		return err
	}
	return t.add(have, want)
}

func (t *tree) clearWay(have entry, want goal) error {
	switch {
	case !t.Force:
		return suggestForce(t.makeWay(have, want))
	case have.exists() && have.kind != want.kind:
		return t.empty(have)
	}
	return nil
}

// empty plans the removal of all that is below an entry, or else of nothing.
func (t *tree) empty(doomed entry) error {
	if err := errors.Join(t.visit(), refuseMountPoint(doomed.at)); err != nil {
		return err
	}
	children, err := doomed.children()
	if err != nil {
		return err
	}
	for _, child := range children {
		if t.run.Neighbours().Reserved(child.at.thing()) {
			return fmt.Errorf("%s cannot be removed, since tend keeps its state in %s", doomed.at, child.at)
		}
		for _, h := range t.holdersOf(child.at).active() {
			if state, _ := h.Want(resource.PartState); state != resource.WantAbsent {
				return fmt.Errorf("%s cannot be removed, since %s manages %s", doomed.at, h.Name(), child.at)
			}
		}
		if err := t.put(child, absence()); err != nil {
			return err
		}
	}
	return nil
}

// fill plans the entries of a directory that stays, and that may have a source.
func (t *tree) fill(dir, source entry, purge bool) error {
	children, err := dir.children()
	if err != nil {
		return err
	}
	models, err := source.children()
	if err != nil {
		return err
	}
	strays := make(map[string]entry, len(children))
	for _, child := range children {
		strays[child.at.rel] = child
	}
	for _, model := range models {
		have, found := strays[model.at.rel]
		if !found {
			have = nothingAt(dir.at.child(model.at.name()))
		}
		delete(strays, model.at.rel)
		if err := t.mirror(have, model, purge); err != nil {
			return err
		}
	}
	for _, child := range children {
		if _, stray := strays[child.at.rel]; stray {
			if _, err := t.sweep(child, purge); err != nil {
				return err
			}
		}
	}
	return nil
}

// mirror plans the copy of one entry of the source.
func (t *tree) mirror(have, model entry, purge bool) error {
	if err := t.visit(); err != nil || isTemporary(have.at.name()) {
		return err
	}
	if err := t.run.Neighbours().Await(model.at.thing()); err != nil {
		return err
	}
	brought, err := copyOf(model)
	if err != nil {
		return err
	}
	asked := t.goalFor(model.kind)
	brought.owner, brought.group = asked.owner, asked.group
	share, err := t.shareOf(have, brought, asked.attributes)
	if err != nil || share.yielded {
		return err
	}
	if err := t.clearWay(have, share.goal); err != nil {
		return err
	}
	brought.attributes = asked.attributes.or(brought.attributes)
	if err := t.addShare(have, share, brought); err != nil || model.kind != directoryKind {
		return err
	}
	return t.mirrorBelow(have, model, purge)
}

// mirrorBelow leaves the strays of another's directory to that.
func (t *tree) mirrorBelow(have, model entry, purge bool) error {
	here := t.holdersOf(have.at).active()
	outer := t.keepsOut
	t.keepsOut = outer || len(here.owners()) > 0
	defer func() { t.keepsOut = outer }()
	purge = purge && !here.fillWhole()
	if purge && have.kind == directoryKind {
		mounted, err := have.at.isMountPoint()
		if err != nil {
			return err
		}
		purge = !mounted
	}
	return t.fill(have, model, purge)
}

func copyOf(model entry) (goal, error) {
	want := goal{kind: model.kind, attributes: unmanaged()}
	switch permissions := model.attributes[modeBits] & permissionBits; model.kind {
	case fileKind:
		want.field, want.content = "source", model
		want.attributes[modeBits] = permissions
	case directoryKind:
		want.attributes[modeBits] = permissions | 0o700 // or its owner could not fill it
	case linkKind:
		want.target = model.target
	default:
		return want, fmt.Errorf("the source holds a %s, which cannot be copied: %s", model.kind, model.at)
	}
	return want, nil
}

// fillWhole reports whether an archive, a checkout or a mount fills the directory. Purge
// keeps out of those, whose files come and go with their versions.
func (all holders) fillWhole() bool {
	return slices.ContainsFunc(all, func(h resource.Holder) bool { return h.Holds(resource.PartTree) && !h.Owner })
}

// sweep plans purge and recurse for an entry that the source does not have, and reports
// whether it goes.
func (t *tree) sweep(have entry, purge bool) (goes bool, err error) {
	private := t.isPrivate(have.at)
	goes = purge && !private && (t.Force || have.kind == fileKind || have.kind == linkKind)
	if t.keepsOut || !goes && (!t.Recurse || have.kind.isSpecial()) || private && t.run.Neighbours().WouldBeGone(have.at.thing()) {
		return false, nil
	}
	here := t.holdersOf(have.at).active()
	if err := t.visit(); err != nil || isTemporary(have.at.name()) || t.run.Neighbours().Reserved(have.at.thing()) || len(here.owners()) > 0 {
		return false, err
	}
	if mounted, err := have.at.isMountPoint(); mounted || err != nil {
		return false, err
	}
	if purge {
		contents, err := t.run.Neighbours().Contents()
		if err != nil || contents.Has(have.at.thing()) {
			return false, err
		}
	}
	emptied, err := t.sweepBelow(have, purge && len(here) == 0)
	if err != nil {
		return false, err
	}
	if other, supplied := t.supplierOf(have.at, here, resource.Holder.Active); supplied {
		if _, inherits := other.Resource.(supplier); inherits {
			return false, nil
		}
	} else if goes && emptied && len(here) == 0 && !t.leadsToOthers(have) {
		return true, t.add(have, absence())
	}
	want := t.goalFor(have.kind)
	if private { // git needs only to own its repository, and changes it at every fetch
		want.attributes[modeBits], want.attributes[groupID] = unset, unset
	}
	if here.holdSecret() && want.attributes[modeBits] != unset {
		want.attributes[modeBits] &^= otherBits
	}
	return false, t.add(have, want)
}

func (t *tree) sweepBelow(dir entry, purge bool) (emptied bool, err error) {
	children, err := dir.children()
	emptied = true
	for i := 0; i < len(children) && err == nil; i++ {
		var goes bool
		goes, err = t.sweep(children[i], purge)
		emptied = emptied && goes
	}
	return emptied, err
}

// leadsToOthers reports whether another resource has a path in a directory, even one
// that is missing.
func (t *tree) leadsToOthers(have entry) bool {
	return have.kind == directoryKind && t.run.Neighbours().HeldBelow(have.at.thing(), resource.Spared)
}
