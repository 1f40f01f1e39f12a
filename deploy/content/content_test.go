package content_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tend/tend/deploy/repository"

	"github.com/tend/tend/deploy/content"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// fixture is a repository in a real store, and one host.
type fixture struct {
	*testing.T
	repository repository.Repository
	chunks     content.Chunks
	cache      content.Cache
	tree       string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	return fixture{t, repository.Repository{Store: etcdtest.Embedded(t).Store(), Deployment: "web"}, content.Chunks{}, content.Cache(t.TempDir()), t.TempDir()}
}

func (f fixture) file(path, text string) content.Entry {
	return f.chunks.Add(path, 0o644, []byte(text))
}

// put uploads, and ends the hold as the commit of a revision would.
func (f fixture) put(m ...content.Entry) repository.Upload {
	upload, err := f.repository.Put(f.Context(), m, f.chunks)
	must(f.T, err)
	f.commit(upload.Release)
	return upload
}

func (f fixture) commit(write etcd.Write) {
	_, err := f.repository.Store.Commit(f.Context(), nil, write)
	must(f.T, err)
}

func (f fixture) install(m ...content.Entry) {
	f.Helper()
	must(f.T, f.cache.Fetch(f.Context(), f.repository, m))
	must(f.T, f.cache.Materialize(m, f.tree))
}

func (f fixture) read(path string) []byte {
	data, err := os.ReadFile(filepath.Join(f.tree, path))
	must(f.T, err)
	return data
}

func (f fixture) stat(path string) fs.FileInfo {
	info, _ := os.Lstat(filepath.Join(f.tree, path))
	return info
}

func lines(seed uint64, size int) (text []byte) {
	for r := rand.New(rand.NewPCG(seed, 0)); len(text) < size; {
		text = fmt.Appendf(text, "setting_%x = %d\n", r.Uint64(), r.Uint64())
	}
	return text
}

func TestOneLineUploadsOneChunk(t *testing.T) {
	for _, count := range []int{300, 1} {
		t.Run(fmt.Sprint(count, " files"), func(t *testing.T) {
			f := newFixture(t)
			var m content.Manifest
			for i := range count {
				m = append(m, f.chunks.Add(fmt.Sprint("files/", i), 0o644, lines(uint64(i), 5<<20/count)))
			}
			if first := f.put(m...); int64(first.Bytes) != m.Size() {
				t.Errorf("uploaded %d bytes of %d", first.Bytes, m.Size())
			}
			edited := lines(0, 5<<20/count)
			edited = slices.Insert(edited, len(edited)/2, []byte("one = more\n")...)
			m[0] = f.chunks.Add(m[0].Path, 0o644, edited)
			if second := f.put(m...); second.Chunks != 1 {
				t.Errorf("uploaded %d chunks", second.Chunks)
			}
			f.install(m...)
			if !bytes.Equal(f.read("files/0"), edited) {
				t.Error("the file differs")
			}
		})
	}
}

func TestATreeFollowsItsManifests(t *testing.T) {
	f, outside := newFixture(t), t.TempDir()
	same, script := f.file("a/same", "same"), f.file("script", "true")
	first := content.Manifest{same, script, f.file("a/gone.hcl", "x"), f.file("edited", "one"), {Path: "link", Mode: fs.ModeSymlink, Target: outside}}
	script.Mode = 0o755
	second := content.Manifest{same, script, f.file("edited", "two"), f.file("link/file", ""), {Path: "empty", Mode: fs.ModeDir | 0o555}}
	f.put(first...)
	f.put(second...)
	f.install(first...)
	before := f.stat("a/same")
	f.install(second...)
	if !os.SameFile(before, f.stat("a/same")) || f.stat("a/gone.hcl") != nil || string(f.read("edited")) != "two" ||
		f.stat("script").Mode() != 0o755 || !f.stat("link").IsDir() || !f.stat("empty").IsDir() {
		t.Error("the tree is not that of the second manifest")
	}
	if strays, _ := os.ReadDir(outside); len(strays) > 0 {
		t.Error("a file was written through the link")
	}

	// The way back needs no store, and mends what was tampered with.
	must(t, os.WriteFile(filepath.Join(f.tree, "a/same"), []byte("SAME"), 0o644))
	f.repository.Store = nil
	f.install(first...)
	if string(f.read("edited"))+string(f.read("a/same")) != "onesame" {
		t.Error("the tree is not that of the first manifest")
	}
	must(t, f.cache.Prune(second))
	must(t, f.cache.Materialize(second, t.TempDir()))
	wantError(t, f.cache.Materialize(first, t.TempDir()), "no such file")
}

func TestBadManifestsAreRefused(t *testing.T) {
	for _, m := range []content.Manifest{
		{{Path: "../x"}}, {{Path: "/x"}}, {{Path: "."}}, {{Path: "x"}, {Path: "x"}},
		{{Path: "x", Mode: fs.ModeSetuid}}, {{Path: "x", Mode: fs.ModeNamedPipe}}, {{Path: "x", Chunks: []string{"../y"}}},
		{{Path: "x", Mode: fs.ModeSymlink, Target: "y"}, {Path: "x/z"}}, {{Path: "x", Size: content.MaxSize}, {Path: "y", Size: 1}},
	} {
		tree := filepath.Join(t.TempDir(), "tree")
		err := content.Cache(t.TempDir()).Materialize(m, tree)
		if _, absent := os.Stat(tree); err == nil || absent == nil {
			t.Errorf("%v was begun on: %v", m, err)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	f := newFixture(t)
	e := f.file("x", "right")
	f.put(e)
	must(t, os.WriteFile(filepath.Join(string(f.cache), e.Chunks[0]), []byte("wrong"), 0o600))
	f.install(e)
	if string(f.read("x")) != "right" {
		t.Error("a damaged chunk in the cache was used")
	}
	f.commit(etcd.Write{Key: etcd.ContentPrefix + "web/chunks/" + e.Chunks[0], Value: []byte("wrong")})
	wantError(t, content.Cache(t.TempDir()).Fetch(t.Context(), f.repository, content.Manifest{e}), "damaged in the store")
}

func TestCollectSparesWhatIsUsedOrOnItsWay(t *testing.T) {
	f := newFixture(t)
	used, unused, held := f.file("a", "used"), f.file("b", "unused"), f.file("c", "held")
	f.put(used, unused)
	upload, err := f.repository.Put(t.Context(), content.Manifest{held}, f.chunks)
	must(t, err)
	stored := func() int {
		snapshot, err := f.repository.Store.List(t.Context(), etcd.ContentPrefix+"web/chunks/")
		must(t, err)
		return len(snapshot.Entries)
	}
	collect := func(want int, meanwhile func()) {
		t.Helper()
		before := stored()
		err := f.repository.Collect(t.Context(), func() ([]content.Manifest, error) {
			meanwhile()
			return []content.Manifest{{used}}, nil
		})
		must(t, err)
		if removed := before - stored(); removed != want {
			t.Errorf("removed %d chunks, want %d", removed, want)
		}
	}
	// A whole upload that counts on the unused chunk slips in unseen.
	collect(0, func() { f.put(unused) })
	collect(1, func() { f.commit(upload.Release) })
	f.install(used, held)
	wantError(t, f.cache.Fetch(t.Context(), f.repository, content.Manifest{unused}), "lacks the chunk")
	_, err = f.repository.Put(t.Context(), content.Manifest{unused}, nil)
	wantError(t, err, "no longer has")
	collect(1, func() {})
	if f.put(used, unused, held).Chunks != 2 {
		t.Error("what was collected is not uploaded again")
	}
}
