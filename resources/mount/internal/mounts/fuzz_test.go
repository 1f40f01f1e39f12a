package mounts

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzFstab(f *testing.F) {
	f.Add("#dev", "/mnt/a b\\040\n", "ext4", "ro,x-note=a\tb")
	f.Fuzz(func(t *testing.T, device, path, kind, options string) {
		if device == "" || path == "" || kind == "" {
			return // validation refuses these
		}
		e := Entry{Device: device, Path: path, Type: kind, Options: []string{options}, Pass: 2}
		line := e.String()
		want := []string{device, filepath.Clean(path), kind, e.OptionList(), "0", "2"}
		if got := fields(line); !slices.Equal(got, want) || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("%q reads as %q", line, got)
		}
		if !Same(line, "\t"+strings.ReplaceAll(line, " ", " \t")) {
			t.Fatalf("the layout of %q matters", line)
		}
	})
}

func FuzzMountTable(f *testing.F) {
	f.Add("/a b", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:5 / /a\\040b rw shared:1 - tmpfs x rw\n3 2 0:6 / /a\\040b ro - tmpfs y rw\n")
	f.Add("/a", "1 0 8:1 / / rw - ext4 x rw\n2 1 0:5 / /a rw - tmpfs x rw\n1 2 0:6 / /a rw - tmpfs y rw\n")
	f.Fuzz(func(t *testing.T, path, table string) {
		rows := rowsToward(path, table)
		if at := descend(rows); at != nil && len(at.Mountpoint) > 1 && !strings.HasPrefix(path+"/", at.Mountpoint+"/") {
			t.Fatalf("the mount at %q is not on the way", at.Mountpoint)
		}
	})
}
