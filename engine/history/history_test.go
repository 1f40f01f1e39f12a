package history

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

func newWriter(t *testing.T, limit int64) *Writer {
	return NewWriter(Dir(t.TempDir()), limit, func(message string) { t.Error(message) })
}

func change(address, source string) event.Event {
	return event.Event{Time: time.Now(), Type: event.Changed, Address: address, Source: source}
}

func read(t *testing.T, w *Writer, f Filter) []Entry {
	t.Helper()
	w.Flush()
	entries, err := w.dir.Read(f)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func wantAddresses(t *testing.T, entries []Entry, want ...string) {
	t.Helper()
	var got []string
	for _, e := range entries {
		got = append(got, e.Address)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestItIsWrittenAMomentLaterAndFiltered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWriter(t, 1<<20), time.Now()
		for _, address := range []string{`file.a["<x>"]`, "file.ab", "file.a"} {
			w.Add(change(address, ""))
			time.Sleep(time.Minute)
		}
		entries, _ := w.dir.Read(Filter{Address: "file.a"})
		wantAddresses(t, entries, `file.a["<x>"]`, "file.a")
		wantAddresses(t, read(t, w, Filter{Address: `file.a["<x>"]`}), `file.a["<x>"]`)
		wantAddresses(t, read(t, w, Filter{Since: start.Add(time.Second), Until: start.Add(time.Minute)}), "file.ab")
		wantAddresses(t, read(t, w, Filter{Limit: 2}), "file.ab", "file.a")
	})
}

func TestItStaysBoundedAndAFloodPushesNoEditOut(t *testing.T) {
	const limit, events = 64 << 10, 5000
	w := newWriter(t, limit)
	edit := change("file.edited", "")
	edit.Overwritten = []event.Overwritten{{Content: []byte("mine\x00\xff")}}
	w.Add(edit)
	id := read(t, w, Filter{})[0].ID
	for i := range events {
		w.Add(change(fmt.Sprint("file.f", i), ""))
		if i%700 == 0 {
			w.Flush()
		}
	}
	wantAddresses(t, read(t, w, Filter{Limit: 1}), fmt.Sprint("file.f", events-1))
	var size int64
	segments, _ := w.dir.entries().list()
	for _, s := range segments {
		size += s.size
	}
	if size > limit/2 || size < limit/4 {
		t.Errorf("the entries take %d bytes", size)
	}
	if content, err := w.dir.Content(id, ""); !bytes.Equal(content, edit.Overwritten[0].Content) {
		t.Errorf("got %q, %v", content, err)
	}
	if found := read(t, w, Filter{ID: id}); len(found) != 1 {
		t.Errorf("the entry that leads to the content is gone: %v", found)
	}
	wantAddresses(t, read(t, w, Filter{Overwritten: true}), "file.edited")
}

func TestALineCutByACrashCostsNoOther(t *testing.T) {
	w := newWriter(t, 1<<20)
	w.Add(change("file.a", ""))
	w.Add(change("file.b", ""))
	w.Flush()
	segments, _ := w.dir.entries().list()
	if err := os.Truncate(w.dir.entries().path(segments[0]), segments[0].size-9); err != nil {
		t.Fatal(err)
	}
	w.Add(change("file.c", ""))
	wantAddresses(t, read(t, w, Filter{}), "file.a", "file.c")
}

func TestFlappingIsThinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, 1<<20)
		for range 90 {
			e := change("file.a", "")
			e.Flapping = true
			w.Add(e)
			time.Sleep(time.Second)
		}
		wantAddresses(t, read(t, w, Filter{}), "file.a", "file.a")
	})
}

func TestAStuckDiskCostsBoundedMemoryAndSaysWhatIsMissing(t *testing.T) {
	w := newWriter(t, 8<<20)
	w.writing.Lock()
	large := change("file.a", "")
	large.Changes = []resource.Diff{{Field: "content", After: strings.Repeat("x", maxQueued/4), Text: true}}
	for range 10 {
		w.Add(large)
	}
	w.writing.Unlock()
	entries := read(t, w, Filter{})
	if len(entries) != 5 || !strings.HasPrefix(entries[4].Error, "6 events are missing") || entries[0].Changes[0].After != "16777216 bytes" {
		t.Errorf("got %.500v", entries)
	}
}

func TestTroubleIsToldOnce(t *testing.T) {
	blocker, warnings := filepath.Join(t.TempDir(), "file"), 0
	if err := os.WriteFile(blocker, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w := NewWriter(Dir(blocker), 1<<20, func(string) { warnings++ })
	for range 2 {
		w.Add(change("file.a", ""))
		w.Flush()
	}
	if warnings != 1 {
		t.Errorf("got %d warnings", warnings)
	}
}

func TestCausesPassOverLaterChangesOfASource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, 1<<20)
		for _, pair := range [][2]string{{"file.a", "data.kv.port"}, {"service.s", "file.a"}, {"file.a", "data.kv.other"}} {
			w.Add(change(pair[0], pair[1]))
			time.Sleep(time.Second)
		}
		chain, err := w.dir.Causes(read(t, w, Filter{Address: "service.s"})[0])
		if err != nil || len(chain) != 3 || chain[1].Address != "file.a" || chain[2].Address != "data.kv.port" {
			t.Errorf("got %v, %v", chain, err)
		}
	})
}
