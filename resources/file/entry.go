package file

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// A kind is a type of entry. Its values are stored in the journal.
type kind string

const (
	absentKind    kind = "absent"
	fileKind      kind = "file"
	directoryKind kind = "directory"
	linkKind      kind = "link"
	fifoKind      kind = "fifo"
	socketKind    kind = "socket"
	characterKind kind = "character device"
	blockKind     kind = "block device"
)

var kindsByFormat = map[uint32]kind{
	unix.S_IFREG: fileKind, unix.S_IFDIR: directoryKind, unix.S_IFLNK: linkKind,
	unix.S_IFIFO: fifoKind, unix.S_IFSOCK: socketKind, unix.S_IFCHR: characterKind, unix.S_IFBLK: blockKind,
}

// format returns the kind's S_IFMT bits, or 0 if it has none.
func (k kind) format() uint32 {
	for format, known := range kindsByFormat {
		if known == k {
			return format
		}
	}
	return 0
}

func (k kind) isSpecial() bool {
	return k != absentKind && k != fileKind && k != directoryKind && k != linkKind
}

// An entry is what was found at a place.
type entry struct {
	at         place
	kind       kind
	attributes attributes
	size       int64
	target     string // of a link
	device     uint64 // that a device node stands for

	filesystem, inode uint64
	// links counts the names of the inode.
	links uint64
	// changed is the time of the inode's last change, in nanoseconds.
	changed int64
}

// errReplaced is wrapped by the error for an entry that is no longer the one
// that was inspected.
var errReplaced = errors.New("it was replaced while tend was working on it")

func newEntry(at place, stat *unix.Stat_t) entry {
	return entry{
		at:         at,
		kind:       kindsByFormat[stat.Mode&unix.S_IFMT],
		attributes: attributes{modeBits: int(stat.Mode & allModeBits), ownerID: int(stat.Uid), groupID: int(stat.Gid)},
		size:       stat.Size,
		device:     uint64(stat.Rdev),
		filesystem: uint64(stat.Dev),
		inode:      stat.Ino,
		links:      uint64(stat.Nlink),
		changed:    stat.Ctim.Nano(),
	}
}

func nothingAt(at place) entry { return entry{at: at, kind: absentKind, attributes: unmanaged()} }

func (e entry) exists() bool { return e.kind != absentKind }

// inspect opens nothing, since merely opening a device can set it going.
func (p place) inspect() (entry, error) {
	found, err := p.find()
	if isMissing(err) {
		return nothingAt(p), nil
	}
	return found, err
}

func (p place) find() (found entry, err error) {
	err = p.do("stat", func(dir int, name string) (err error) {
		found, err = inspectAt(dir, name, p)
		return err
	})
	return found, err
}

func inspectAt(dir int, name string, at place) (entry, error) {
	flags := unix.AT_SYMLINK_NOFOLLOW
	if at.followsLink() {
		flags = 0
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, flags); err != nil {
		return entry{}, err
	}
	found := newEntry(at, &stat)
	if found.kind != linkKind {
		return found, nil
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, name, target)
	if err == unix.EINVAL {
		err = errReplaced
	}
	found.target = string(target[:max(n, 0)])
	return found, err
}

// reopen opens the very entry that was inspected, and returns it as it is now.
func (e entry) reopen(flags int) (handle, entry, error) {
	h, err := e.at.open(flags, 0)
	if errors.Is(err, unix.ELOOP) {
		return h, e, e.replaced()
	} else if err != nil {
		return h, e, err
	}
	now, err := h.stat()
	if err == nil && !now.isSame(e) {
		err = e.replaced()
	}
	if err != nil {
		h.release()
	}
	return h, now, err
}

// pin opens an entry of any kind, whatever its permissions, to set its attributes.
func (e entry) pin() (handle, error) {
	if e.kind == fileKind || e.kind == directoryKind {
		if h, _, err := e.reopen(unix.O_RDONLY); !errors.Is(err, unix.EACCES) {
			return h, err
		}
	}
	h, _, err := e.reopen(unix.O_PATH)
	return h, err
}

func (e entry) isSame(other entry) bool {
	return e.kind == other.kind && e.filesystem == other.filesystem && e.inode == other.inode
}

// sharedInode identifies an entry that has hard links, and is empty for any other.
func (e entry) sharedInode() string {
	if e.links < 2 || e.kind == directoryKind {
		return ""
	}
	return e.inodeID()
}

func (e entry) inodeID() string { return fmt.Sprintf("%d:%d", e.filesystem, e.inode) }

func (e entry) replaced() error { return fmt.Errorf("%s: %w", e.at, errReplaced) }

// children returns a directory's entries in the order of their names, and none
// for any other kind.
func (e entry) children() ([]entry, error) {
	if e.kind != directoryKind {
		return nil, nil
	}
	if len(e.at.rel) > unix.PathMax {
		return nil, fmt.Errorf("%s holds a path longer than the limit of %d bytes", e.at.root, unix.PathMax)
	}
	dir, _, err := e.reopen(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.release()
	names, err := dir.names()
	if err != nil {
		return nil, err
	}
	children := make([]entry, 0, len(names))
	for _, name := range names {
		child, err := inspectAt(dir.fd, name, e.at.child(name))
		if err == nil {
			children = append(children, child)
		} else if !isMissing(err) {
			return nil, &fs.PathError{Op: "stat", Path: e.at.child(name).String(), Err: err}
		}
	}
	return children, nil
}

func (h handle) names() (names []string, err error) {
	buffer := make([]byte, 8<<10)
	err = h.do("list", func() error {
		for {
			n, err := unix.ReadDirent(h.fd, buffer)
			if n <= 0 {
				return err
			}
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	})
	slices.Sort(names)
	return names, err
}

func (e entry) isEmpty() bool {
	children, err := e.children()
	return err == nil && len(children) == 0
}

func isEmpty(dir place) bool {
	found, err := dir.inspect()
	return err == nil && found.isEmpty()
}
