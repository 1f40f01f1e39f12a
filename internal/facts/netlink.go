package facts

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// dumpBuffer holds the largest datagram that the kernel makes of a dump.
const dumpBuffer = 32 << 10

// dump asks the kernel for a routing table, and yields the header and attributes
// of each entry, which are valid until the next. It reads as it goes, since a
// router may have a million. Where netlink is forbidden it yields nothing.
func dump(kind uint16, header []byte) iter.Seq2[[]byte, attributes] {
	return func(yield func([]byte, attributes) bool) {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
		if err != nil {
			return
		}
		defer func() { _ = unix.Close(fd) }()
		if _, err := unix.Write(fd, dumpRequest(kind, header)); err != nil {
			return
		}
		buffer := make([]byte, dumpBuffer)
		for messages := receive(fd, buffer); len(messages) > 0; messages = receive(fd, buffer) {
			for _, m := range messages {
				ended := m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR
				if ended || len(m.Data) < len(header) || !yield(m.Data[:len(header)], m.Data[len(header):]) {
					return
				}
			}
		}
	}
}

func dumpRequest(kind uint16, header []byte) []byte {
	request := slices.Concat(make([]byte, unix.SizeofNlMsghdr), header)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	return request
}

func receive(fd int, buffer []byte) []syscall.NetlinkMessage {
	n, err := unix.Read(fd, buffer)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(fd, buffer)
	}
	messages, _ := syscall.ParseNetlinkMessage(buffer[:max(0, n)]) // none on an error
	return messages
}

// attributes is a run of netlink's records of length, type and value.
type attributes []byte

func (a attributes) find(kind uint16) []byte {
	for len(a) >= unix.SizeofRtAttr {
		length := int(binary.NativeEndian.Uint16(a))
		if length < unix.SizeofRtAttr || length > len(a) {
			break
		}
		if binary.NativeEndian.Uint16(a[2:]) == kind {
			return a[unix.SizeofRtAttr:length]
		}
		aligned := (length + unix.RTA_ALIGNTO - 1) &^ (unix.RTA_ALIGNTO - 1)
		a = a[min(aligned, len(a)):]
	}
	return nil
}

func (a attributes) ip(kind uint16) netip.Addr {
	ip, _ := netip.AddrFromSlice(a.find(kind))
	return ip
}

func (a attributes) number(kind uint16) uint32 {
	if value := a.find(kind); len(value) == 4 {
		return binary.NativeEndian.Uint32(value)
	}
	return 0
}
