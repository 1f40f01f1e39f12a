package file

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/file/internal/unpack"
)

//go:embed archive.md
var archiveDoc string

type archive struct {
	Source  string `tend:"source,required,path,read" doc:"A file on this host: zip, or tar that is plain or compressed with gzip, xz, zstd or bzip2. The content tells which, not the name."`
	Path    string `tend:"path,required,path" doc:"The directory to unpack it in."`
	Strip   int    `tend:"strip_components" default:"0" doc:"How many leading directories to drop from each name, as tar's option does."`
	MaxSize int64  `tend:"max_size" default:"4294967296" doc:"The most bytes that its files may hold together. The default is 4 GiB."`
	Owner   string `tend:"owner" doc:"The user who owns what is unpacked, by name or numeric id. The archive's own owners are never used."`
	Group   string `tend:"group" doc:"Its group, by name or numeric id."`
	Name    string `tend:"name" doc:"Tells apart several archives that share a path."`

	commits *committer
}

func (a *archive) Validate() error {
	var found problems
	found.check(a.Path != "/", "path", `an archive cannot be unpacked in "/"`)
	found.check(a.Source != a.Path, "path", "it is the directory to unpack in, and cannot be the source")
	found.check(a.Strip >= 0, "strip_components", "it cannot be negative")
	found.check(a.MaxSize > 0, "max_size", "it must be at least 1")
	return found.join()
}

// Claims leaves the source out of the identity, so that a new version takes over
// from the old.
func (a *archive) Claims() resource.Claims {
	if a.Path == "" {
		return resource.Claims{}
	}
	return resource.Claims{
		Owns:  []resource.Thing{{Space: "archive", Name: strings.TrimSuffix(a.Path+": "+escapeNUL(a.Name), ": ")}},
		Fills: []resource.Thing{resource.Path(a.Path)},
		Needs: []resource.Thing{resource.Path(a.Path), resource.Path(a.Source), resource.User(a.Owner), resource.Group(a.Group)},
	}
}

func (a *archive) Watch(w resource.Watch) {
	w.Keep(&archiveCache{digests: map[string]seenFile{}})
	w.Tree(a.Path)
	w.Target(a.Source)
}

func (a *archive) CheckApply(ctx context.Context, run resource.Run) error {
	source, err := findSource(run, a.Source, fileKind)
	if err != nil {
		return err
	}
	h, source, err := source.reopen(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer h.release()
	file := io.NewSectionReader(h, 0, source.size)
	cache, watched := run.State().Kept().(*archiveCache)
	if !watched {
		cache = &archiveCache{}
	}
	if !cache.source.isStill(source) {
		cache.source = seenFile{}
		seen := see(source)
		if cache.members, err = unpack.List(ctx, file, unpack.Options{Strip: a.Strip, MaxSize: a.MaxSize}); err != nil {
			return fmt.Errorf("%s: %w", a.Source, err)
		}
		cache.source = seen
	}
	contents := unpack.NewReader(file)
	defer contents.Close()
	return converge(job{ctx, run, a.commits, a.Path}, false, func(p *plan) error {
		return (&unpacking{plan: p, archive: a, archiveCache: cache, contents: contents, gone: map[place]bool{}}).describe()
	})
}

func (a *archive) Revert(ctx context.Context, run resource.Run) error {
	return revert(job{ctx, run, a.commits, a.Path})
}

func (a *archive) supply(j job, rel string) (goal, error) {
	members, err := a.commits.listings.of(j, a)
	if err != nil {
		return goal{}, err
	}
	m, ok := members[rel]
	if !ok {
		return absence(), nil
	}
	want := memberGoal(m, nil)
	if owned, unknown := lookUpAttributes(nil, a.Owner, a.Group); unknown == nil {
		want.attributes = owned.or(want.attributes)
	}
	return want, nil
}

// An archiveCache spares an agent from reading every byte after each event in the tree.
type archiveCache struct {
	source  seenFile
	members []unpack.Member
	digests map[string]seenFile // nil outside an agent
}

// A seenFile is a file as it was just before it was read.
type seenFile struct {
	filesystem, inode uint64
	size, changed     int64
	sha256            string
}

// see trusts no recent time: a filesystem's clock may not tick before the next write.
func see(e entry) seenFile {
	const coarsestTick = 2 * time.Second
	if time.Since(time.Unix(0, e.changed)) < coarsestTick {
		return seenFile{}
	}
	return seenFile{filesystem: e.filesystem, inode: e.inode, size: e.size, changed: e.changed}
}

func (s seenFile) isStill(e entry) bool {
	return s.changed != 0 && s == seenFile{e.filesystem, e.inode, e.size, e.changed, s.sha256}
}

// A packedFile is the content of an archive's member.
type packedFile struct {
	unpack.Member
	in *unpack.Reader
}

func (f packedFile) summary() string { return digest{f.SHA256, f.Size}.String() }

func (f packedFile) length() int64 { return f.Size }

func (f packedFile) open() (io.ReadCloser, error) {
	content, err := f.in.Open(f.Member)
	return io.NopCloser(content), err
}

func (f packedFile) load(limit int64) (string, bool, error) {
	if f.Size > limit {
		return "", false, nil
	}
	return loadFrom(f, limit)
}
