package fsedit

import (
	"io"
	"io/fs"
	"os"
	"time"
)

// A Member is an entry of an archive.
type Member struct {
	// Name is relative and clean. HardLink, if set, is that of an earlier member with the same inode.
	Name, HardLink string
	Mode           fs.FileMode
	Target         string
	Modified       time.Time
	// Digest and Reader are those of a file's content.
	Digest Digest
	Reader func() (io.Reader, error)
}

// RootMode is that of the directory which an archive is unpacked in.
const RootMode = fs.ModeDir | newDirectoryMode

// Goal returns what unpacking makes of the member. Accounts that the host lacks are left out.
func (m Member) Goal(owner Access) Goal {
	want := memberGoal(m)
	if owned, unknown := owner.lookUp(); unknown == nil {
		want.attributes = owned.or(want.attributes)
	}
	return want
}

// memberGoal drops the bits that give privileges, and write permission for others.
func memberGoal(m Member) Goal {
	want := Goal{attributes: unmanaged()}
	permissions := int(m.Mode.Perm() &^ 0o022)
	switch m.Mode.Type() {
	case fs.ModeSymlink:
		want.Type, want.Target = TypeLink, m.Target
	case fs.ModeDir:
		want.Type, want.attributes[modeBits] = TypeDirectory, permissions|ownAccess(0o700)
	case fs.ModeNamedPipe:
		want.Type, want.attributes[modeBits] = TypeFIFO, permissions
	default:
		want.Type, want.attributes[modeBits] = TypeFile, permissions|ownAccess(0o400)
		want.Field, want.Content = "source", packedFile{m}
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

// A packedFile is the content of a member.
type packedFile struct{ Member }

func (f packedFile) summary() string { return f.Digest.String() }

func (f packedFile) Length() int64 { return f.Digest.Size }

func (f packedFile) Open() (io.ReadCloser, error) {
	content, err := f.Reader()
	return io.NopCloser(content), err
}

func (f packedFile) Load(limit int64) (string, bool, error) {
	if f.Length() > limit {
		return "", false, nil
	}
	return loadFrom(f, limit)
}
