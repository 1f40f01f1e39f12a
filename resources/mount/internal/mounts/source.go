package mounts

import (
	"path"
	"slices"
	"strings"
)

// TriggerSource is what systemd calls the autofs that stands in for a filesystem with
// x-systemd.automount, until someone uses that.
const TriggerSource = "systemd-1"

// IsTrigger reports whether the mount is such a stand-in.
func (m *Mount) IsTrigger() bool { return m.Source == TriggerSource }

// IsAutomount reports whether systemd mounts the entry on demand.
func (e Entry) IsAutomount() bool {
	return slices.Contains(e.Options, "x-systemd.automount") || slices.Contains(e.Options, "comment=systemd.automount")
}

// hasType allows for the kernel's own names, such as nfs4 for nfs.
func (m *Mount) hasType(declared string) bool {
	isSMB := func(name string) bool { return name == "cifs" || name == "smb3" }
	return declared == "auto" || strings.HasPrefix(m.Type, declared) || m.IsFUSE() || isSMB(m.Type) && isSMB(declared)
}

// IsFUSE reports whether a process serves the filesystem.
func (m *Mount) IsFUSE() bool { return strings.HasPrefix(m.Type, "fuse") }

// splitRemote takes server:/path, server:path, //server/share or \\server\share.
func splitRemote(source string) (server, dir string) {
	if strings.HasPrefix(source, "//") || strings.HasPrefix(source, `\\`) {
		server, dir, _ = strings.Cut(strings.ToLower(strings.ReplaceAll(source[2:], `\`, "/")), "/")
		return server, path.Clean("/" + dir)
	}
	server, dir, found := strings.Cut(source, ":/")
	if !found {
		server, dir, _ = strings.Cut(source, ":")
	}
	return server, path.Clean("/" + dir)
}

func isSameSource(shown, declared, filesystem string) bool {
	if strings.TrimRight(shown, "/") == strings.TrimRight(declared, "/") {
		return true
	}
	// In others, such as sshfs, a slash after the colon makes another path.
	if !slices.Contains([]string{"nfs", "nfs4", "cifs", "smb3", "fuse.glusterfs"}, filesystem) {
		return false
	}
	shownServer, shownDir := splitRemote(shown)
	server, dir := splitRemote(declared)
	return strings.EqualFold(shownServer, server) && shownDir == dir
}

// MayShow reports whether a mount is what the entry's helper program would make,
// where that leaves too little in the table to be sure of the device.
func (m *Mount) MayShow(e Entry) bool {
	shownServer, shownDir := splitRemote(m.Source)
	server, dir := splitRemote(e.Device)
	program, device, hasProgram := strings.Cut(e.Device, "#") // the old form, with the type fuse
	if e.Type != "fuse" || !hasProgram {
		program, device = strings.TrimPrefix(e.Type, "fuse."), e.Device
	}
	switch {
	case e.Type == "efs" && m.Type == "nfs4": // by a local tunnel, an address or the id's full name
		isOther := strings.Contains(shownServer, ".efs.") && strings.HasPrefix(server, "fs-") && !strings.Contains(shownServer, server)
		return shownDir == dir && !isOther
	case e.Type == m.Type && (e.Type == "ceph" || e.Type == "lustre"): // the servers' names become addresses
		return shownDir == dir
	case m.Type == "fuse."+program: // many show a name of their own
		return isSameSource(m.Source, device, m.Type) || !strings.ContainsAny(m.Source, "/:") || m.Source == "/dev/fuse" || program == "mergerfs"
	}
	return false
}
