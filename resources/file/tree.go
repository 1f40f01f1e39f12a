package file

import (
	"errors"
	"fmt"
)

// A tree plans a directory and what is below it.
type tree struct {
	*plan
	*directory
	// managed holds the directory's mode, owner and group arguments.
	managed attributes
	aliases aliases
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
	if err := t.put(have, want); err != nil || !t.Recurse && !t.Purge && !source.exists() {
		return err
	}
	return t.fill(have, source, t.Purge)
}

// goalFor returns what recurse asks of an entry of one kind.
func (t *tree) goalFor(k kind) goal {
	want := goal{kind: k, attributes: unmanaged(), owner: t.Owner, group: t.Group}
	if !t.Recurse {
		return want
	}
	want.attributes = t.managed
	switch permissions := &want.attributes[modeBits]; {
	case *permissions == unset:
	case k == directoryKind:
		*permissions |= (*permissions & 0o444) >> 2
	case k == fileKind:
		*permissions &= permissionBits
	default:
		*permissions = unset
	}
	return want
}

// put plans one entry, and the removal of what is in its way.
func (t *tree) put(have entry, want goal) error {
	var err error
	if !t.Force {
		err = suggestForce(t.makeWay(have, want))
	} else if have.exists() && have.kind != want.kind {
		err = t.empty(have)
	}
	if err != nil {
		return err
	}
	return t.add(have, want)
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
		if t.run.Managed(child.at.claim()) || t.aliases.covers(t.run, child.at) {
			return fmt.Errorf("%s cannot be removed, since another resource manages %s", doomed.at, child.at)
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

// isOthers reports whether an entry belongs to another resource, or may soon.
func (t *tree) isOthers(at place) bool { return isTemporary(at.name()) || t.run.Managed(at.claim()) }

// mirror plans the copy of one entry of the source.
func (t *tree) mirror(have, model entry, purge bool) error {
	if err := t.visit(); err != nil || t.isOthers(have.at) {
		return err
	}
	if err := t.run.Await(model.at.claim()); err != nil {
		return err
	}
	want, err := t.copyOf(model)
	if err != nil {
		return err
	}
	if err := t.put(have, want); err != nil || model.kind != directoryKind {
		return err
	}
	if purge && have.kind == directoryKind {
		mounted, err := have.at.isMountPoint()
		if err != nil {
			return err
		}
		purge = !mounted
	}
	return t.fill(have, model, purge)
}

func (t *tree) copyOf(model entry) (goal, error) {
	want, copied := t.goalFor(model.kind), unmanaged()
	switch permissions := model.attributes[modeBits] & permissionBits; model.kind {
	case fileKind:
		want.field, want.content = "source", model
		copied[modeBits] = permissions
	case directoryKind:
		copied[modeBits] = permissions | 0o700 // or its owner could not fill it
	case linkKind:
		want.target = model.target
	default:
		return want, fmt.Errorf("the source holds a %s, which cannot be copied: %s", model.kind, model.at)
	}
	want.attributes = want.attributes.or(copied)
	return want, nil
}

// sweep plans purge and recurse for an entry that no source has, and reports
// whether it goes.
func (t *tree) sweep(have entry, purge bool) (goes bool, err error) {
	goes = purge && (t.Force || have.kind == fileKind || have.kind == linkKind)
	if !goes && (!t.Recurse || have.kind.isSpecial()) {
		return false, nil
	}
	if err := t.visit(); err != nil || t.isOthers(have.at) || goes && t.aliases.covers(t.run, have.at) {
		return false, err
	}
	if mounted, err := have.at.isMountPoint(); mounted || err != nil {
		return false, err
	}
	emptied, err := t.sweepBelow(have, purge)
	if err != nil {
		return false, err
	}
	if goes && emptied {
		return true, t.add(have, absence())
	}
	return false, t.add(have, t.goalFor(have.kind))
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
