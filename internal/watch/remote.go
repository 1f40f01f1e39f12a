package watch

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/sys/mountinfo"
)

// remoteTypes are the filesystems whose calls wait for a server or a process, by their
// names in the mount table up to a dot.
var remoteTypes = []string{
	"9p", "afs", "autofs", "ceph", "cifs", "coda", "fuse", "fuseblk", "gfs2", "gpfs",
	"lustre", "nfs", "nfs4", "ocfs2", "smb3", "vboxsf", "virtiofs",
}

// hangTimeout is how long one call on such a filesystem may keep all other watches waiting.
const hangTimeout = 250 * time.Millisecond

var errHung = errors.New("its filesystem does not answer")

// A remote is a mount that may hang.
type remote struct {
	// hung says that a call has outlasted the timeout, and has yet to return.
	hung atomic.Bool
}

func (r *remote) isHung() bool { return r != nil && r.hung.Load() }

// remotes holds them by mount point.
type remotes map[string]*remote

const mountTable = "/proc/self/mountinfo"

// readRemotes reads the mount table, which asks none of the filesystems.
func readRemotes() remotes {
	table, _ := os.ReadFile(mountTable) // without it, all count as local
	return parseRemotes(string(table))
}

func parseRemotes(table string) remotes {
	found := remotes{}
	for line := range strings.Lines(table) {
		// A line at a time, or one that the parser refuses, as for its length, would hide all others.
		mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(line), nil)
		for _, mount := range mounts {
			filesystem, _, _ := strings.Cut(mount.FSType, ".")
			if slices.Contains(remoteTypes, filesystem) {
				found[mount.Mountpoint] = &remote{}
			}
		}
	}
	return found
}

// update keeps what is known of the mounts that hang, so that no more calls get stuck in them.
func (r *remotes) update(now remotes) {
	for point := range now {
		if old := (*r)[point]; old != nil {
			now[point] = old
		}
	}
	*r = now
}

// holding returns the nearest remote mount that a path without links leads through, or nil.
func (r remotes) holding(path string) *remote {
	for ; len(r) > 0 && path != ""; path = path[:strings.LastIndexByte(path, '/')] {
		if mount := r[path]; mount != nil {
			return mount
		}
	}
	return r["/"]
}

// ask makes a call about a path. On a remote mount it gives up with errHung, and leaves the
// call to go on, so that must not touch the watcher.
func ask[T any](r remotes, path string, call func(string) (T, error)) (T, error) {
	mount := r.holding(path)
	if mount == nil {
		return call(path)
	}
	var none T
	if mount.isHung() {
		return none, errHung
	}
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call(path)
	}()
	select {
	case <-done:
		return value, err
	case <-time.After(hangTimeout):
	}
	mount.hung.Store(true)
	go func() {
		<-done
		mount.hung.Store(false)
	}()
	return none, errHung
}
