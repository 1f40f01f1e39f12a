package file

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/resources/file/internal/unpack"
)

// listings has the members of the archives that other resources have asked about.
type listings struct {
	mu     sync.Mutex
	byName map[listingKey]listing
}

type listingKey struct {
	source  string
	options unpack.Options
}

type listing struct {
	seen    seenFile
	members map[string]unpack.Member
	err     error
}

// of reads an archive again only once it is another file. The root is the member "".
func (l *listings) of(j job, a *archive) (map[string]unpack.Member, error) {
	source, err := place{root: a.Source, follow: true}.inspect()
	if err != nil || source.kind != fileKind {
		return nil, errUnknownEntry
	}
	key := listingKey{a.Source, unpack.Options{Strip: a.Strip, MaxSize: a.MaxSize}}
	l.mu.Lock()
	known := l.byName[key]
	l.mu.Unlock()
	if known.seen.isStill(source) {
		return known.members, known.err
	}
	j.run.Worker().Slow()
	known = listing{seen: seenFile{filesystem: source.filesystem, inode: source.inode, size: source.size, changed: source.changed}}
	known.members, known.err = list(j, source, key.options)
	if j.ctx.Err() != nil {
		return nil, errUnknownEntry
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName == nil {
		l.byName = map[listingKey]listing{}
	}
	l.byName[key] = known
	return known.members, known.err
}

func list(j job, source entry, options unpack.Options) (map[string]unpack.Member, error) {
	h, source, err := source.reopen(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer h.release()
	all, err := unpack.List(j.ctx, io.NewSectionReader(h, 0, source.size), options)
	members := map[string]unpack.Member{"": rootMember}
	for _, m := range all {
		members[m.Name] = m
	}
	return members, err
}
