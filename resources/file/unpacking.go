package file

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/file/internal/unpack"
)

// An unpacking plans an archive's members, and the removal of those that an
// earlier version of it had.
type unpacking struct {
	*plan
	*archive
	*archiveCache
	contents *unpack.Reader
	// owned holds the archive's owner and group arguments.
	owned attributes
	gone  map[place]bool
	// yielded has the directories that are another's, with all below them.
	yielded map[place]bool
	hardLinks
}

func (u *unpacking) describe() (err error) {
	if u.owned, err = lookUpAttributes(nil, u.Owner, u.Group); err != nil {
		return err
	}
	for _, h := range u.holdersOf(u.root.at).active() {
		if state, claimed := h.Want(resource.PartState); claimed && state != resource.WantDirectory && !h.Unknown {
			return u.run.Neighbours().Disagree(h, u.root.at.thing(), "its state")
		}
	}
	if err := u.sweep(); err != nil {
		return err
	}
	u.yielded = map[place]bool{}
	err = u.findHardLinks()
	if err != nil {
		return err
	}
	if err := u.put(u.root.at, rootMember); err != nil {
		return err
	}
	for _, m := range u.members {
		if err := u.put(u.root.at.child(m.Name), m); err != nil {
			return err
		}
	}
	return nil
}

var rootMember = unpack.Member{Mode: fs.ModeDir | newDirectoryMode}

// sweep takes back what tend unpacked and the archive no longer has.
func (u *unpacking) sweep() error {
	things, err := u.run.Backups().Things()
	current := make(map[string]bool, len(u.members))
	for _, m := range u.members {
		current[m.Name] = true
	}
	for _, thing := range slices.Backward(things) {
		if rel, below := strings.CutPrefix(thing.Name, u.path+"/"); below && thing.IsPath() && !current[rel] && err == nil {
			err = u.takeBack(u.root.at.child(rel))
		}
	}
	return err
}

// takeBack leaves what someone has changed or put something in, and what others hold.
func (u *unpacking) takeBack(at place) error {
	have, err := at.inspect()
	if err != nil || !have.exists() {
		return err
	}
	here := u.holdersOf(at).active()
	if _, supplied := u.supplierOf(at, here, resource.Holder.Active); supplied || len(here) > 0 {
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
	want := absence()
	if was != nil {
		if want, err = was.goal(); err != nil {
			return err
		}
	}
	if disposable, err := u.isDisposable(have); !disposable || err != nil {
		return err
	}
	u.gone[at] = want.kind == absentKind
	before := len(u.steps)
	err = u.add(have, want)
	if len(u.steps) > before {
		u.steps[before].restores = true
	}
	return err
}

func (u *unpacking) isDisposable(have entry) (bool, error) {
	switch have.kind {
	case fileKind, linkKind, fifoKind:
		return u.isOwnWork(have)
	case directoryKind:
		children, err := have.children()
		stays := func(child entry) bool { return !u.gone[child.at] }
		return err == nil && !slices.ContainsFunc(children, stays) && refuseMountPoint(have.at) == nil, err
	}
	return false, nil
}

func (u *unpacking) put(at place, m unpack.Member) error {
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
	if _, whole := share.content.(packedFile); whole {
		if same, err := u.holds(have, m); err != nil {
			return err
		} else if same {
			share.content = nil
		}
	}
	if err := u.checkWay(have, share.goal); err != nil {
		return err
	}
	brought.attributes = asked.or(brought.attributes)
	err = u.addName(have, m, share, brought)
	if err != nil || have.exists() {
		return err
	}
	added := u.steps[len(u.steps)-1]
	added.diffs = added.diffs[:1] // that it is new says enough, among thousands
	return nil
}

// goalFor leaves alone the directories that were there before, such as /usr/local/bin.
func (u *unpacking) goalFor(have entry, m unpack.Member) (brought goal, asked attributes, err error) {
	brought = memberGoal(m, u.contents)
	brought.owner, brought.group = u.Owner, u.Group
	if brought.kind != directoryKind || have.kind != directoryKind {
		return brought, u.owned, nil
	}
	last, err := u.recall(have.at)
	if last.Rewritten {
		return brought, u.owned, err
	}
	brought.attributes = unmanaged()
	return brought, unmanaged(), err
}

// memberGoal drops the bits that give privileges, and write permission for others.
func memberGoal(m unpack.Member, contents *unpack.Reader) goal {
	want := goal{attributes: unmanaged()}
	permissions := int(m.Mode.Perm() &^ 0o022)
	switch m.Mode.Type() {
	case fs.ModeSymlink:
		want.kind, want.target = linkKind, m.Target
	case fs.ModeDir:
		want.kind, want.attributes[modeBits] = directoryKind, permissions|ownAccess(0o700)
	case fs.ModeNamedPipe:
		want.kind, want.attributes[modeBits] = fifoKind, permissions
	default:
		want.kind, want.attributes[modeBits] = fileKind, permissions|ownAccess(0o400)
		want.field, want.content = "source", packedFile{m, contents}
	}
	return want
}

// ownAccess returns the bits without which tend could not check and repair. Root needs none.
func ownAccess(bits int) int {
	if os.Geteuid() == 0 {
		return 0
	}
	return bits
}

func (u *unpacking) holds(have entry, m unpack.Member) (bool, error) {
	if have.kind != fileKind || have.size != m.Size {
		return false, nil
	}
	if seen := u.digests[m.Name]; seen.isStill(have) {
		return seen.sha256 == m.SHA256, nil
	}
	seen := see(have)
	sum, err := u.digest(have)
	if seen.sha256 = sum.sha256; err == nil && u.digests != nil {
		u.digests[m.Name] = seen
	}
	return sum.sha256 == m.SHA256, err
}

// checkWay keeps a link such as /usr/local/man from being followed or replaced.
func (u *unpacking) checkWay(have entry, want goal) error {
	if !have.exists() || have.kind == want.kind {
		return nil
	}
	if disposable, err := u.isDisposable(have); disposable || err != nil {
		return err
	}
	if want.kind == directoryKind {
		return &obstacle{have.at, "a " + string(have.kind) + " where the archive needs a directory"}
	}
	return u.makeWay(have, want)
}
