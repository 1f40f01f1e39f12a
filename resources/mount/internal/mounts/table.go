// Package mounts reads the kernel's table of mounts, and spells the lines of fstab.
package mounts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/tend/tend/resources/internal/fsedit"
)

// TablePath is where the kernel lists the mounts.
const TablePath = "/proc/self/mountinfo"

// Mount is a mounted filesystem. It is stored, and every later version must read it.
type Mount struct {
	Source string `json:"source"`
	Type   string `json:"type"`
	// Image is the file behind a loop device.
	Image string `json:"image,omitempty"`
	// Root is the directory of the filesystem that is shown.
	Root string `json:"root"`
	// Flags are the options of this mount, and Options those of the filesystem.
	Flags   []string `json:"flags"`
	Options []string `json:"options"`
}

// At returns the mount that is seen at a path without links, or nil.
func At(path string) (*Mount, error) {
	table, err := os.ReadFile(TablePath)
	if err != nil {
		return nil, err
	}
	m := descend(rowsToward(path, string(table)))
	if m == nil || m.Mountpoint != path {
		return nil, nil
	}
	return &Mount{
		Source: m.Source, Type: m.FSType, Image: backingFile(m.Source), Root: m.Root,
		Flags: strings.Split(m.Options, ","), Options: strings.Split(unescape(m.VFSOptions), ","),
	}, nil
}

// rowsToward parses each line alone, so that one which the library refuses hides no other.
func rowsToward(path, table string) (rows []*mountinfo.Info) {
	for line := range strings.Lines(table) {
		parsed, _ := mountinfo.GetMountsFromReader(strings.NewReader(line), nil)
		for _, m := range parsed {
			if fsedit.IsWithin(path, m.Mountpoint) {
				rows = append(rows, m)
			}
		}
	}
	return rows
}

// descend goes from mount to mount as the kernel's look-up does, and so passes over
// those that a later one hides.
func descend(rows []*mountinfo.Info) (at *mountinfo.Info) {
	slices.SortStableFunc(rows, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
	isListed := func(id int) bool {
		return slices.ContainsFunc(rows, func(r *mountinfo.Info) bool { return r.ID == id })
	}
	for {
		next := slices.IndexFunc(rows, func(r *mountinfo.Info) bool {
			if at == nil {
				return r.Parent == r.ID || !isListed(r.Parent)
			}
			return r.Parent == at.ID && r.Mountpoint != "/" // a process keeps the root that it had
		})
		if next < 0 {
			return at
		}
		at = rows[next]
		rows = slices.Delete(rows, next, next+1) // ids are reused, so a table that changed as it was read may hold a circle
	}
}

// octalEscape serves fstab and a filesystem's options, which the library does not unescape.
var octalEscape = regexp.MustCompile(`\\[0-3][0-7][0-7]`)

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return octalEscape.ReplaceAllStringFunc(field, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // the pattern allows no other
		return string([]byte{byte(code)})
	})
}

func (m *Mount) String() string { return fmt.Sprintf("%s (%s)", m.Source, m.Type) }

// IsVolatile reports whether unmounting destroys the content.
func (m *Mount) IsVolatile() bool { return m.Root == "/" && (m.Type == "tmpfs" || m.Type == "ramfs") }

// Shows reports whether a mount is that of an entry. The entry's device must be a
// path by now, if it was a tag such as UUID=.
func (m *Mount) Shows(e Entry) bool {
	if e.IsBind() {
		return isSameFile(e.Device, e.Path)
	}
	if strings.HasPrefix(e.Device, "/") && (isSameDevice(e.Device, m.Source) || isSameFile(e.Device, m.Image) || holds(e.Device, e.Path)) {
		return true
	}
	isPseudo := func(source string) bool { return !strings.ContainsAny(source, "/:") } // any name will do, as for tmpfs
	return m.hasType(e.Type) && isSameSource(m.Source, e.Device, m.Type) ||
		m.Type == e.Type && !m.IsFUSE() && isPseudo(m.Source) && isPseudo(e.Device)
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func blockDevice(path string) (number uint64, ok bool) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return uint64(stat.Rdev), err == nil && stat.Mode&unix.S_IFMT == unix.S_IFBLK
}

func isSameDevice(a, b string) bool {
	first, okA := blockDevice(a)
	second, okB := blockDevice(b)
	return okA && okB && first == second
}

// holds serves for a source that names no device, such as /dev/root.
func holds(device, path string) bool {
	var stat unix.Stat_t
	number, ok := blockDevice(device)
	return ok && unix.Stat(path, &stat) == nil && uint64(stat.Dev) == number
}

func backingFile(device string) string {
	path, _ := os.ReadFile(filepath.Join("/sys/block", filepath.Base(device), "loop/backing_file")) // only a loop device has one
	return strings.TrimSuffix(string(path), "\n")
}

// AllOptions returns what would mount it so again.
func (m *Mount) AllOptions() []string {
	return append(slices.Clone(m.Flags), slices.DeleteFunc(slices.Clone(m.Options), func(option string) bool {
		return option == "rw" || option == "ro" // the flags say
	})...)
}
