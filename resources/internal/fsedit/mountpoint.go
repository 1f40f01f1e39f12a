package fsedit

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// A Mounter is a resource that fills a directory with a filesystem, and writes no entry there.
type Mounter interface{ MountPoint() string }

func isMount(h resource.Holder) bool {
	_, ok := h.Resource.(Mounter)
	return ok
}

// MountAt names the mount at a path, which a [Mounter] claims.
func MountAt(path string) resource.Thing { return resource.Thing{Space: "mount", Name: path} }

// isMountPoint also knows a bind mount, which has the device of its parent.
func (p place) isMountPoint() (bool, error) {
	var stat unix.Statx_t
	err := p.do("stat", func(dir int, name string) error {
		return unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, 0, &stat)
	})
	switch {
	case IsMissing(err):
		return false, nil
	case err == nil && stat.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT != 0:
		return stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0, nil
	}
	own, err := p.mountID()
	if err != nil {
		return false, err
	}
	parents, err := p.parent().mountID()
	return own != parents, err
}

// mountID serves kernels before 5.8, whose statx does not tell.
func (p place) mountID() (string, error) {
	h, err := p.open(unix.O_PATH, 0)
	if err != nil {
		return "", err
	}
	defer h.release()
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", h.fd))
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s is a mount point: %w", p, err)
	}
	_, rest, _ := strings.Cut(string(info), "mnt_id:")
	id, _, _ := strings.Cut(rest, "\n")
	return id, nil
}

// isKernelFile reports whether an entry is a setting of the kernel's and no
// stored file.
func (e Entry) isKernelFile() bool {
	if unix.Major(e.filesystem) != 0 {
		return false // it is on a disk
	}
	h, err := e.at.open(unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer h.release()
	var stat unix.Statfs_t
	if unix.Fstatfs(h.fd, &stat) != nil {
		return false
	}
	const configfsMagic = 0x62656570
	switch uint32(stat.Type) {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC,
		unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC, unix.SELINUX_MAGIC, configfsMagic:
		return true
	}
	return false
}
