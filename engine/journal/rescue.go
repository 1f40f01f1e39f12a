package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	rescuedDir = "rescued"
	// maxRescued bounds what the directory holds, where each file counts as at least
	// leastRescued, so that their number is bounded too.
	maxRescued   = 1 << 30
	leastRescued = 16 << 10
)

// Rescue implements [Journal]. Content that is there already under the name is kept once.
func (b *Bolt) Rescue(name string, content io.Reader) (string, error) {
	b.rescuing.Lock()
	defer b.rescuing.Unlock()
	dir := filepath.Join(b.dir, rescuedDir)
	b.rescued.renew(dir)
	_, base := filepath.Split(name)
	base = strings.ToValidUTF8(base[:min(len(base), 128)], "")
	room, hash := maxRescued-b.rescued.size, sha256.New()
	rest := &io.LimitedReader{R: io.TeeReader(content, hash), N: max(room, 0) + 1}
	suffix := func() string { return fmt.Sprintf(".%x", hash.Sum(nil)[:8]) }
	path, err := b.store(rescuedDir, base+"."+time.Now().UTC().Format("20060102T150405Z")+".*", rest, suffix)
	if err != nil {
		return "", err
	}
	if same, ok := b.rescued.byContent[base+suffix()]; ok && rest.N > 0 {
		return filepath.Join(dir, same), b.rescued.withdraw(path)
	}
	size := max(room+1-rest.N, leastRescued)
	if size > room {
		full := fmt.Errorf("%s cannot be saved, so it is left alone: %s may hold 1 GiB, and is cleared only by you", name, dir)
		return "", errors.Join(full, b.rescued.withdraw(path))
	}
	b.rescued.add(filepath.Base(path), size)
	b.rescued.stamp(dir)
	return path, nil
}

// rescueIndex is what the directory held when it was last looked at.
type rescueIndex struct {
	modified time.Time
	size     int64
	// byContent has the names of the files, by the name and digest of what they saved.
	byContent map[string]string
}

// renew reads the directory again if a person has changed it, or it is nearly full.
func (x *rescueIndex) renew(dir string) {
	info, err := os.Stat(dir)
	if err == nil && x.byContent != nil && info.ModTime().Equal(x.modified) && x.size <= maxRescued-leastRescued {
		return
	}
	*x = rescueIndex{byContent: map[string]string{}}
	entries, _ := os.ReadDir(dir) // there is none at first
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			x.add(entry.Name(), max(info.Size(), leastRescued))
		}
	}
}

func (x *rescueIndex) add(name string, size int64) {
	x.size += size
	// The name ends in a time, a number that makes it unique, and a digest.
	if words := strings.Split(name, "."); len(words) > 3 {
		x.byContent[strings.Join(words[:len(words)-3], ".")+"."+words[len(words)-1]] = name
	}
}

func (x *rescueIndex) stamp(dir string) {
	if info, err := os.Stat(dir); err == nil {
		x.modified = info.ModTime()
	}
}

func (x *rescueIndex) withdraw(path string) error {
	defer x.stamp(filepath.Dir(path))
	return os.Remove(path)
}
