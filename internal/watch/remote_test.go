package watch

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestRemoteMountsAreToldByTheirType(t *testing.T) {
	found := parseRemotes(`22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
40 22 0:44 / /srv/my\040files rw shared:2 master:1 - nfs4 files:/export rw
41 22 0:45 / /mnt rw - fuse.sshfs me@there: rw
42 22 0:46 / /sys/fs/fuse/connections rw - fusectl fusectl rw
`)
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, []string{"/mnt", "/srv/my files"}) {
		t.Fatalf("got %q", got)
	}
	for path, want := range map[string]bool{"/mnt": true, "/mnt/a/b": true, "/mnt2": false, "/srv": false, "/": false} {
		if got := found.holding(path) != nil; got != want {
			t.Errorf("%s is remote: %v", path, got)
		}
	}
}

func TestAHungMountStallsOnlyTheWatchesBelowIt(t *testing.T) {
	if !inPrivateNamespace(t) { // where no mount of others replaces the table
		return
	}
	f := newFixture(t)
	f.sh("mkdir -p nfs/early nfs/late local")
	var down atomic.Bool
	back := make(chan struct{})
	restore := sync.OnceFunc(func() { close(back) })
	defer restore()
	f.kernel.checkEvents = func(path string) error {
		if path != f.path("nfs") && path != f.path("nfs/early") && path != f.path("nfs/late") {
			return nil
		}
		if down.Load() {
			<-back
		}
		return silentError("NFS")
	}
	local := f.watch("local/f", Entry)
	f.flush()
	f.update(func() { f.kernel.remotes[f.path("nfs")] = &remote{} })
	early := f.watch("nfs/early/f", Entry)
	f.expectTick(early)

	down.Store(true)
	late := f.watch("nfs/late/f", Entry)
	f.after("touch local/f nfs/late/f").expect(local).expectNothing(early).expectNothing(late)

	restore()
	f.expect(late).expectTick(early)
	f.expectEmpty()
}

func TestALineThatCannotBeReadHidesNoMount(t *testing.T) {
	overlay := "30 22 0:40 / /merged rw - overlay overlay lowerdir=" + strings.Repeat("/layer:", 20_000) + "\n"
	if found := parseRemotes(overlay + "cut short\n41 22 0:45 / /mnt rw - nfs files:/export rw\n"); found["/mnt"] == nil {
		t.Fatalf("got %v", found)
	}
}
