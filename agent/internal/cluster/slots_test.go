package cluster

import (
	"errors"
	"testing"
	"time"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

// A member that was paused can act on a request whose sender has long gone on, or died.
func TestALateRequestFreesNoSlotThatIsInUseAgain(t *testing.T) {
	host, w := etcdtest.Embedded(t).Host("a", time.Minute, nil), etcd.NewWaiter()
	defer w.Close()
	startAndTake := func() []etcd.Slot {
		c := &Cluster{Options: Options{Host: host, ID: "p"}}
		etcdtest.Until(t, "the slot is taken", func(reader etcd.Reader) bool {
			return c.take(t.Context(), reader, []spec.Semaphore{{Name: "roll", Limit: 1, Span: "file.a"}}) == nil
		})
		held, err := c.ownSlots(t.Context(), w)
		if err != nil || len(held) != 1 {
			t.Fatalf("it holds %v: %v", held, err)
		}
		return held
	}
	before := startAndTake()
	now := startAndTake()
	if err := host.ReturnSlots(t.Context(), before...); !errors.Is(err, etcd.ErrConflict) {
		t.Fatalf("the late request got %v", err)
	}
	if err := host.ReturnSlots(t.Context(), now...); err != nil {
		t.Fatalf("the holder's own got %v", err)
	}
}
