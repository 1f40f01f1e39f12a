package fsedit

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// xattrs are the extended attributes of an entry, among them its ACLs.
type xattrs map[string]string

const (
	accessACL    = "system.posix_acl_access"
	defaultACL   = "system.posix_acl_default"
	capabilities = "security.capability"
)

// xattrs returns nil only for an entry that has none that could be read.
func (e Entry) xattrs() (xattrs, error) {
	if e.Type != TypeFile && e.Type != TypeDirectory {
		return nil, nil
	}
	h, _, err := e.reopen(unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer h.release()
	return h.xattrs()
}

func (h handle) xattrs() (xattrs, error) {
	found := xattrs{}
	names, err := h.fetch(func(buffer []byte) (int, error) { return unix.Flistxattr(h.fd, buffer) })
	if errors.Is(err, unix.ENOTSUP) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(names, "\x00") {
		if name == "" || name == "security.ima" || name == "security.evm" {
			continue // those two sign one inode's content, and would be wrong for another's
		}
		value, err := h.xattr(name)
		if err == nil {
			found[name] = value
		} else if !errors.Is(err, unix.ENODATA) {
			return nil, err
		}
	}
	return found, nil
}

func (h handle) xattr(name string) (string, error) {
	return h.fetch(func(buffer []byte) (int, error) { return unix.Fgetxattr(h.fd, name, buffer) })
}

// fetch makes a call that tells the size of its result when given no buffer.
// pkg/xattr takes only a path or an os.File, and a handle is neither.
func (h handle) fetch(call func(buffer []byte) (int, error)) (result string, err error) {
	err = h.do("read the extended attributes of", func() error {
		size, err := call(nil)
		if err != nil || size == 0 {
			return err
		}
		buffer := make([]byte, size)
		if size, err = call(buffer); err == unix.ERANGE {
			return errReplaced
		}
		result = string(buffer[:max(size, 0)])
		return err
	})
	return result, err
}

// setXattrs gives a new entry the attributes of an old one, and takes away the
// ACLs that it inherited from its directory.
func (h handle) setXattrs(want xattrs, k Type, permissions int) error {
	if err := h.removeXattr(accessACL); err != nil {
		return err
	}
	if k == TypeDirectory {
		if err := h.removeXattr(defaultACL); err != nil {
			return err
		}
	}
	for name, value := range want {
		if name != accessACL {
			if err := h.setXattr(name, []byte(value)); err != nil {
				return err
			}
		}
	}
	if acl, ok := want[accessACL]; ok { // last, since it may take away our permission to write
		return h.setXattr(accessACL, aclWithMode([]byte(acl), permissions))
	}
	return nil
}

func (h handle) setXattr(name string, value []byte) error {
	return h.do("set "+name+" on", func() error { return unix.Fsetxattr(h.fd, name, value, 0) })
}

func (h handle) removeXattr(name string) error {
	if _, err := h.xattr(name); err != nil {
		return nil // there is none, or the filesystem has no such thing
	}
	return h.do("remove "+name+" from", func() error { return unix.Fremovexattr(h.fd, name) })
}

// aclWithMode does to an ACL what chmod would. Setting an ACL sets the mode too,
// and the old mode may be wider than the new content allows.
func aclWithMode(acl []byte, permissions int) []byte {
	const (
		headerSize, ruleSize                  = 4, 8
		ownerTag, groupTag, maskTag, otherTag = 0x01, 0x04, 0x10, 0x20
	)
	rules := map[uint16][]byte{}
	for at := headerSize; at+ruleSize <= len(acl); at += ruleSize {
		rules[binary.LittleEndian.Uint16(acl[at:])] = acl[at+2:]
	}
	if rules[maskTag] == nil {
		rules[maskTag] = rules[groupTag]
	}
	for tag, shift := range map[uint16]int{ownerTag: 6, maskTag: 3, otherTag: 0} {
		if rule := rules[tag]; rule != nil {
			binary.LittleEndian.PutUint16(rule, uint16(permissions>>shift&0o7))
		}
	}
	return acl
}
