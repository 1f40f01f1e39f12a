package watch

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/internal/wait"
)

// silentFilesystems can change without an event, by the magic number of statfs.
var silentFilesystems = map[uint32]silentError{
	unix.AFS_FS_MAGIC:        "AFS",
	unix.AFS_SUPER_MAGIC:     "AFS",
	unix.BINFMTFS_MAGIC:      "binfmt_misc",
	unix.CEPH_SUPER_MAGIC:    "Ceph",
	unix.CGROUP_SUPER_MAGIC:  "cgroup",
	unix.CGROUP2_SUPER_MAGIC: "cgroup",
	unix.CIFS_SUPER_MAGIC:    "SMB",
	unix.CODA_SUPER_MAGIC:    "Coda",
	unix.DEBUGFS_MAGIC:       "debugfs",
	unix.EFIVARFS_MAGIC:      "efivarfs",
	unix.FUSE_SUPER_MAGIC:    "FUSE",
	unix.NFS_SUPER_MAGIC:     "NFS",
	unix.OCFS2_SUPER_MAGIC:   "OCFS2",
	unix.PROC_SUPER_MAGIC:    "proc",
	unix.SECURITYFS_MAGIC:    "securityfs",
	unix.SELINUX_MAGIC:       "selinuxfs",
	unix.SMB_SUPER_MAGIC:     "SMB",
	unix.SMB2_SUPER_MAGIC:    "SMB",
	unix.SYSFS_MAGIC:         "sysfs",
	unix.TRACEFS_MAGIC:       "tracefs",
	unix.V9FS_MAGIC:          "9p",
	0x01161970:               "GFS2",
	0x0bd00bd0:               "Lustre",
	0x47504653:               "GPFS",
	0x62656570:               "configfs",
	0x786f4256:               "vboxsf",
}

// A silentError is the name of a filesystem that sends no events.
type silentError string

func (e silentError) Error() string { return string(e) + " does not report changes" }

func isSilent(cause error) bool {
	_, silent := errors.AsType[silentError](cause)
	return silent
}

// checkEvents fails if path is on a filesystem that is known to be silent.
func checkEvents(path string) error {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) == nil {
		if name, silent := silentFilesystems[uint32(stat.Type)]; silent {
			return name
		}
	}
	return nil
}

// watchMounts signals mounts and unmounts, which change what paths mean and raise no
// event in fsnotify. Without /proc it never signals.
func (w *Watcher) watchMounts() {
	table, err := os.Open(mountTable)
	if err == nil {
		w.mountTable = table
		w.goroutines.Go(func() { wait.Poll(table, func(int) { wait.Signal(w.mountsChanged) }) })
	}
}
