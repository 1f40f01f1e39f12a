package embedded

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/tend/tend/internal/wait"
)

const (
	tidyInterval = time.Minute
	// keptRevisions is how far a watch may fall behind before it must list again.
	keptRevisions = 2000
	// largeDatabase is the size from which history and free space are worth a pause.
	largeDatabase = 64 << 20
)

// keepBounded tidies at the start too: etcd's own compactor waits minutes first,
// which a store that lives only for one command at a time would never reach.
func (m *Member) keepBounded(ctx context.Context) {
	if wait.For(ctx, m.ReadyNotify()) == nil {
		wait.Every(ctx, tidyInterval, func() { _ = m.tidy(ctx) }) // the next round tries again
	}
}

// tidy drops old revisions, if this member leads, and gives free space back once
// that is most of a large file.
func (m *Member) tidy(ctx context.Context) error {
	kept := int64(keptRevisions)
	if m.Backend().SizeInUse() > largeDatabase {
		kept = 1 // the revisions are large ones
	}
	if oldest := m.KV().Rev() - kept; m.Leader() == m.MemberID() && oldest > max(m.KV().FirstRev(), 0) {
		if _, err := m.Compact(ctx, &pb.CompactionRequest{Revision: oldest, Physical: true}); err != nil {
			return err
		}
	}
	if size := m.Backend().Size(); size > largeDatabase && size > 2*m.Backend().SizeInUse() {
		return m.Defragment()
	}
	return nil
}
