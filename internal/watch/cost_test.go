package watch

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/tend/tend/internal/wait"
)

var ignore = listenerFunc(func(Notice) {})

// manyPaths names 10,000 files in 100 directories, and makes the directories.
func (f *fixture) manyPaths() (paths []string) {
	for d := range 100 {
		dir := f.path(fmt.Sprint("dir", d))
		f.must(os.Mkdir(dir, 0o700))
		for i := range 100 {
			paths = append(paths, fmt.Sprint(dir, "/file", i))
		}
	}
	return paths
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTenThousandWatchesCostLittle(t *testing.T) {
	f := newFixture(t)
	paths := f.manyPaths()
	f.watch("first", Entry)
	goroutines, bytes := runtime.NumGoroutine(), liveBytes()
	for _, path := range paths {
		f.Add(path, Entry, ignore)
	}
	each := (liveBytes() - bytes) / int64(len(paths))
	t.Logf("%d bytes each", each)
	if each > 280 {
		t.Errorf("%d bytes each", each)
	}
	if got := runtime.NumGoroutine(); got > goroutines {
		t.Errorf("%d goroutines grew to %d", goroutines, got)
	}
	if got := f.kernelWatches(); got != 101 {
		t.Errorf("%d kernel watches", got)
	}
	f.expectNoPolling()
}

func BenchmarkAddAndClose(b *testing.B) {
	f := newFixture(b)
	f.sh("touch f")
	f.watch("neighbour", Entry)
	path := f.path("f")
	b.ReportAllocs()
	for b.Loop() {
		f.Add(path, Entry, ignore).Close()
	}
}

func BenchmarkChangeToNotice(b *testing.B) {
	f := newFixture(b)
	paths := f.manyPaths()
	f.must(os.WriteFile(paths[0], nil, 0o600))
	noticed := make(chan struct{}, 1)
	for _, path := range paths {
		f.Add(path, Entry, listenerFunc(func(Notice) { wait.Signal(noticed) }))
	}
	for b.Loop() {
		f.must(os.Chmod(paths[0], 0o600))
		<-noticed
	}
}
