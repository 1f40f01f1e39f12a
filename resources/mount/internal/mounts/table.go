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

	"golang.org/x/sys/unix"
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

// A row is a mount on the way to a path.
type row struct {
	Mount
	id, parent, point string
}

// At returns the mount that is seen at a path without links, or nil.
func At(path string) (*Mount, error) {
	table, err := os.ReadFile(TablePath)
	if err != nil {
		return nil, err
	}
	if last := descend(rowsToward(path, string(table))); last.point == path {
		last.Image = backingFile(last.Source)
		return &last.Mount, nil
	}
	return nil, nil
}

func rowsToward(path, table string) (rows []row) {
	for line := range strings.Lines(table) {
		own, shared, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		left, right := strings.Split(own, " "), strings.Split(shared, " ")
		if len(left) < 6 || len(right) < 3 {
			continue
		}
		if point := unescape(left[4]); point == "/" || strings.HasPrefix(path+"/", point+"/") {
			rows = append(rows, row{id: left[0], parent: left[1], point: point, Mount: Mount{
				Root: unescape(left[3]), Flags: strings.Split(left[5], ","),
				Type: right[0], Source: unescape(right[1]), Options: strings.Split(unescape(right[2]), ","),
			}})
		}
	}
	return rows
}

// descend goes from mount to mount as the kernel's look-up does, and so passes over
// those that a later one hides.
func descend(rows []row) (at row) {
	slices.SortStableFunc(rows, func(a, b row) int { return len(a.point) - len(b.point) })
	isListed := func(id string) bool { return slices.ContainsFunc(rows, func(r row) bool { return r.id == id }) }
	for {
		next := slices.IndexFunc(rows, func(r row) bool {
			if at.id == "" {
				return r.parent == r.id || !isListed(r.parent)
			}
			return r.parent == at.id && r.point != "/" // a process keeps the root that it had
		})
		if next < 0 {
			return at
		}
		at = rows[next]
		rows = slices.Delete(rows, next, next+1) // ids are reused, so a table that changed as it was read may hold a circle
	}
}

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
