package fsedit

import (
	"cmp"
	"maps"
	"os"
)

// Names of one inode share their attributes, so two goals for it would undo each other
// for ever. Names are linked only while one goal is right for them all.

// hardLinks is what an unpacking knows of the names that are, or are to be, one file.
type hardLinks struct {
	// groups has, by the first name of each file with several, those that others may link to.
	groups map[string][]linkSource
	// keepers has the one name that keeps each shared inode, with those that link to it.
	keepers map[string]place
}

// A linkSource is a name that has an inode of its own once the plan is done.
type linkSource struct {
	have      Entry
	final     attributes
	rewritten bool
}

// findHardLinks lets a name that another resource holds keep its inode.
func (u *unpacking) findHardLinks() error {
	u.hardLinks = hardLinks{groups: map[string][]linkSource{}, keepers: map[string]place{}}
	for _, m := range u.members {
		if m.HardLink == "" {
			continue
		}
		u.groups[m.HardLink] = nil
		for _, at := range []place{u.Root.at.child(m.HardLink), u.Root.at.child(m.Name)} {
			if len(u.holdersOf(at).active()) == 0 {
				continue
			}
			have, err := at.inspect()
			if err != nil {
				return err
			}
			u.keepInode(have)
		}
	}
	return nil
}

// keepInode reports whether an entry may keep its inode, which no other name then does.
func (h hardLinks) keepInode(have Entry) bool {
	inode := have.sharedInode()
	if inode == "" {
		return true
	}
	h.keepers[inode] = cmp.Or(h.keepers[inode], have.at)
	return h.keepers[inode] == have.at
}

// addName plans a member as a hard link to an earlier one, or else with an inode of its own.
func (u *unpacking) addName(have Entry, m Member, s share, brought Goal) error {
	group := cmp.Or(m.HardLink, m.Name)
	sources, linked := u.groups[group]
	linked = linked && len(s.overlapping) == 0 && len(u.holdersOf(have.at).active()) == 0
	if linked {
		source, err := u.sourceFor(have, s.Goal, sources)
		if err != nil {
			return err
		}
		if source != nil {
			s.sameAs = source.have.at
			s.relink = have.Type == s.Type && (source.rewritten || !have.isSame(source.have))
			if s.relink && s.Content == nil {
				s.Field, s.Content = "", brought.Content
			}
			return u.addShare(have, s, brought)
		}
	}
	if have.Type == s.Type && !u.keepInode(have) {
		s.Goal = separated(have, s.Goal)
	}
	before := len(u.steps)
	err := u.addShare(have, s, brought)
	if linked {
		rewritten := len(u.steps) > before && u.steps[before].rewrites
		u.groups[group] = append(sources, linkSource{have, attributesAfter(have, s.Goal), rewritten})
	}
	return err
}

// sourceFor returns nil if the entry is to be a copy.
func (u *unpacking) sourceFor(have Entry, want Goal, sources []linkSource) (*linkSource, error) {
	last, err := u.recall(have.at)
	if err != nil || last.Unlinkable && have.Type == want.Type && have.target == want.Target && want.Content == nil {
		return nil, err
	}
	final := attributesAfter(have, want)
	for i, source := range sources {
		if final.or(source.final) != source.final.or(final) {
			continue
		}
		loses, err := losesXattrs(have, source.have)
		if err != nil || !loses {
			return &sources[i], err
		}
	}
	return nil, nil
}

// attributesAfter returns those that an entry would have as a copy.
func attributesAfter(have Entry, want Goal) attributes {
	final := (&step{have: have, want: want}).finalAttributes()
	return final.or(attributes{modeBits: unset, ownerID: os.Geteuid(), groupID: unset})
}

// losesXattrs reports whether a link would change a file's ACL or capabilities, or the like.
func losesXattrs(have, source Entry) (bool, error) {
	const label = "security.selinux" // every new file gets one
	if have.Type != TypeFile || have.isSame(source) {
		return false, nil
	}
	own, err := have.xattrs()
	if err != nil {
		return false, err
	}
	theirs, err := source.xattrs()
	delete(own, label)
	delete(theirs, label)
	return !maps.Equal(own, theirs), err
}

// separated has an entry rewritten with an inode of its own.
func separated(have Entry, want Goal) Goal {
	want.relink = true
	if have.Type == TypeFile && want.Content == nil {
		want.Field, want.Content = "", have
	}
	return want
}

// separateYielded undoes a link of tend's at a name that has since become another's.
func (u *unpacking) separateYielded(have Entry) error {
	if u.keepInode(have) {
		return nil
	}
	own, err := u.isOwnWork(have)
	if !own || err != nil {
		return err
	}
	return u.add(have, separated(have, Goal{Type: have.Type, attributes: unmanaged(), Target: have.target}))
}
