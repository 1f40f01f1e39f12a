package fsedit

import (
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
)

// An unpacking plans an archive's members, and the removal of those that an
// earlier version of it had.
type unpacking struct {
	*Plan
	Access
	members []Member
	digests DigestCache
	// owned holds the archive's owner and group arguments.
	owned attributes
	gone  map[place]bool
	// yielded has the directories that are another's, with all below them.
	yielded map[place]bool
	hardLinks
}

// Unpack plans the members of an archive below the plan's path. Directories come before what is in them.
func (p *Plan) Unpack(members []Member, owner Access, digests DigestCache) (err error) {
	u := &unpacking{Plan: p, Access: owner, members: members, digests: digests, gone: map[place]bool{}, yielded: map[place]bool{}}
	u.owned, err = owner.lookUp()
	if err != nil {
		return err
	}
	for _, h := range u.holdersOf(u.Root.at).active() {
		if state, claimed := h.Want(resource.PartState); claimed && state != resource.WantDirectory && !h.Unknown {
			return u.run.Neighbours().Disagree(h, u.Root.at.thing(), "its state")
		}
	}
	if err := u.sweep(); err != nil {
		return err
	}
	err = u.findHardLinks()
	if err != nil {
		return err
	}
	if err := u.put(u.Root.at, Member{Mode: RootMode}); err != nil {
		return err
	}
	for _, m := range u.members {
		if err := u.put(u.Root.at.child(m.Name), m); err != nil {
			return err
		}
	}
	return nil
}

// sweep takes back what tend unpacked and the archive no longer has.
func (u *unpacking) sweep() error {
	things, err := u.run.Backups().Things()
	current := make(map[string]bool, len(u.members))
	for _, m := range u.members {
		current[m.Name] = true
	}
	for _, thing := range slices.Backward(things) {
		if rel, below := strings.CutPrefix(thing.Name, u.path+"/"); below && thing.IsPath() && !current[rel] && err == nil {
			err = u.takeBack(u.Root.at.child(rel))
		}
	}
	return err
}

// takeBack leaves what someone has changed or put something in, and what others hold.
func (u *unpacking) takeBack(at place) error {
	have, err := at.inspect()
	if err != nil || !have.Exists() {
		return err
	}
	here := u.holdersOf(at).active()
	if _, provided := u.treeProviding(at, here, resource.Holder.Active); provided || len(here) > 0 {
		return nil
	}
	was, err := u.wholeOriginalOf(at)
	if err != nil {
		return err
	}
	last, err := u.recall(at)
	if err != nil || !last.Rewritten || last.OnlyLines {
		return err
	}
	want := Absence()
	if was != nil {
		if want, err = was.goal(); err != nil {
			return err
		}
	}
	if disposable, err := u.isDisposable(have); !disposable || err != nil {
		return err
	}
	u.gone[at] = want.Type == TypeAbsent
	before := len(u.steps)
	err = u.add(have, want)
	if len(u.steps) > before {
		u.steps[before].restores = true
	}
	return err
}

func (u *unpacking) isDisposable(have Entry) (bool, error) {
	switch have.Type {
	case TypeFile, TypeLink, TypeFIFO:
		return u.isOwnWork(have)
	case TypeDirectory:
		children, err := have.children()
		stays := func(child Entry) bool { return !u.gone[child.at] }
		return err == nil && !slices.ContainsFunc(children, stays) && refuseMountPoint(have.at) == nil, err
	}
	return false, nil
}

func (u *unpacking) put(at place, m Member) error {
	if !at.isRoot() && u.yielded[at.parent()] {
		u.yielded[at] = true
		return nil
	}
	have, err := at.inspect()
	if err = errors.Join(err, u.visit()); err != nil {
		return err
	}
	brought, asked, err := u.goalFor(have, m)
	if err != nil {
		return err
	}
	share, err := u.shareOf(have, brought, asked)
	if err != nil {
		return err
	}
	if share.yielded {
		u.yielded[at] = true
		return u.separateYielded(have)
	}
	if _, whole := share.Content.(packedFile); whole {
		if same, err := u.holds(have, m); err != nil {
			return err
		} else if same {
			share.Content = nil
		}
	}
	if err := u.checkWay(have, share.Goal); err != nil {
		return err
	}
	brought.attributes = asked.or(brought.attributes)
	err = u.addName(have, m, share, brought)
	if err != nil || have.Exists() {
		return err
	}
	added := u.steps[len(u.steps)-1]
	added.diffs = added.diffs[:1] // that it is new says enough, among thousands
	return nil
}

// goalFor leaves alone the directories that were there before, such as /usr/local/bin.
func (u *unpacking) goalFor(have Entry, m Member) (brought Goal, asked attributes, err error) {
	brought = memberGoal(m)
	brought.owner, brought.group = u.Owner, u.Group
	if brought.Type != TypeDirectory || have.Type != TypeDirectory {
		return brought, u.owned, nil
	}
	last, err := u.recall(have.at)
	if last.Rewritten {
		return brought, u.owned, err
	}
	brought.attributes = unmanaged()
	return brought, unmanaged(), err
}

func (u *unpacking) holds(have Entry, m Member) (bool, error) {
	if have.Type != TypeFile || have.Size != m.Digest.Size {
		return false, nil
	}
	if seen := u.digests[m.Name]; seen.Matches(have) {
		return seen.sha256 == m.Digest.SHA256, nil
	}
	seen := have.SettledStamp()
	sum, err := u.digest(have)
	if err == nil && u.digests != nil {
		u.digests[m.Name] = stampedDigest{seen, sum.SHA256}
	}
	return sum.SHA256 == m.Digest.SHA256, err
}

// checkWay keeps a link such as /usr/local/man from being followed or replaced.
func (u *unpacking) checkWay(have Entry, want Goal) error {
	if !have.Exists() || have.Type == want.Type {
		return nil
	}
	if disposable, err := u.isDisposable(have); disposable || err != nil {
		return err
	}
	if want.Type == TypeDirectory {
		return &obstacleError{have.at, "a " + string(have.Type) + " where the archive needs a directory"}
	}
	return u.checkReplaceable(have, want)
}
