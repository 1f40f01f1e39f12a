package fsedit

import (
	"encoding/binary"
	"os"
)

const (
	ChunkSize, SmallBatch, QuickEntries = chunkSize, smallBatch, quickEntries
	AccessACL, DefaultACL, Capabilities = accessACL, defaultACL, capabilities
	Unset, TemporaryPrefix              = unset, temporaryPrefix
)

type (
	Attributes = attributes
	Xattrs     = xattrs
)

var IsTemporary = isTemporary

func (e Entry) Xattrs() (Xattrs, error) { return e.xattrs() }

func (e Entry) Has(want Attributes) bool { return want.holdIn(e.attributes) }

// ACLFor returns an ACL of the given mode that also lets tend's own user read.
func ACLFor(permissions uint16) string {
	const nobody = ^uint32(0)
	type rule struct {
		Tag, Permissions uint16
		ID               uint32
	}
	acl, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, []rule{
		{0x01, permissions >> 6, nobody},
		{0x02, 4, uint32(os.Geteuid())},
		{0x04, 0, nobody},
		{0x10, permissions >> 3 & 7, nobody},
		{0x20, permissions & 7, nobody},
	})
	return string(acl)
}
