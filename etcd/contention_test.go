package etcd

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAHostThatLostARaceSitsOutAndIsThenWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c contention
		w, full, wanted := NewWaiter(), &FullError{Semaphore: "roll"}, []Slot{{Semaphore: "roll"}}
		defer w.Close()
		c.refused(full, false)
		time.Sleep(time.Hour)
		c.refused(full, false)
		if c.backingOff(w, wanted) != nil {
			t.Fatal("it sits out, though it has not raced")
		}
		c.refused(full, true)
		if err := c.backingOff(w, wanted); !errors.Is(err, full) || c.backingOff(w, []Slot{{Semaphore: "other"}}) != nil {
			t.Fatalf("got %v, or it sits out for another semaphore", err)
		}
		began := time.Now()
		w.Wait(t.Context(), time.Time{}, nil)
		if time.Since(began) > maxSlotBackoff || c.backingOff(w, wanted) != nil {
			t.Errorf("it was woken after %v, or still sits out", time.Since(began))
		}
	})
}
