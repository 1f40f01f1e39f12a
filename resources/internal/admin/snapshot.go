package admin

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is more than the step of the clock that stamps files. A file that was read
// so soon after a write may be written again under the same stamp.
const tick = 20 * time.Millisecond

// Snapshot is what was read from some files. They are read again only once one of
// them has changed, however many resources ask.
type Snapshot[T any] struct {
	Paths []string
	Read  func() (T, error)

	mu     sync.Mutex
	stamps []stamp
	value  T
}

type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

// Get returns the value, which is shared and must not be modified.
func (s *Snapshot[T]) Get() (value T, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamps, settled := make([]stamp, len(s.Paths)), true
	for i, path := range s.Paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a missing file is one more version
		stamps[i] = stamp{stat.Ino, stat.Size, stat.Ctim}
		settled = settled && time.Since(time.Unix(stat.Ctim.Unix())).Abs() > tick
	}
	if !slices.Equal(stamps, s.stamps) {
		s.stamps = nil
		s.value, err = s.Read()
		if err == nil && settled {
			s.stamps = stamps
		}
	}
	return s.value, err
}
