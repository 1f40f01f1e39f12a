package facts

import (
	"encoding/binary"
	"iter"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// dump asks the kernel for a routing table, and yields the header and the encoded
// attributes of each entry. It reads as it goes, since a router may have a million. Where
// netlink is forbidden it yields nothing.
func dump(kind netlink.HeaderType, header []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func([]byte, []byte) bool) {
		conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		_, err = conn.Send(netlink.Message{Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Dump}, Data: header})
		if err != nil {
			return
		}
		for m, err := range conn.ReceiveIter() {
			if err != nil || len(m.Data) < len(header) || !yield(m.Data[:len(header)], m.Data[len(header):]) {
				return
			}
		}
	}
}

// attributes holds the values of an entry by their type.
type attributes map[uint16][]byte

func decodeAttributes(encoded []byte) attributes {
	list, _ := netlink.UnmarshalAttributes(encoded) // the kernel's are well formed
	decoded := attributes{}
	for _, a := range list {
		decoded[a.Type] = a.Data
	}
	return decoded
}

func (a attributes) ip(kind uint16) netip.Addr {
	ip, _ := netip.AddrFromSlice(a[kind])
	return ip
}

func (a attributes) number(kind uint16) uint32 {
	if len(a[kind]) != 4 {
		return 0
	}
	return binary.NativeEndian.Uint32(a[kind])
}
