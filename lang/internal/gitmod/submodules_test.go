package gitmod

import (
	"os"
	"path/filepath"
	"testing"
)

// withSubmodule makes the module web a submodule of a new repository, which becomes the fixture's.
func (f *fixture) withSubmodule(path string) string {
	inner := f.repo
	f.repo = f.TempDir()
	f.git("init", "--initial-branch=main")
	f.git("-c", "protocol.file.allow=always", "submodule", "add", "../"+filepath.Base(inner), path)
	f.git("commit", "--message=link")
	return f.git("rev-parse", "HEAD")
}

func TestModuleComesWithItsSubmodules(t *testing.T) {
	f := newFixture(t)
	f.commit("pinned")
	innermost := f.repo
	f.withSubmodule("inner")
	commit := f.withSubmodule("vendor/outer")
	source := "git::file://" + f.repo + "//vendor/outer/inner/web"
	f.repo = innermost
	f.commit("later")

	// The first release left the directory of a submodule empty.
	old := filepath.Join(f.CacheDir, "git", commit)
	f.write(filepath.Join(old, ".gitmodules"), "")
	f.must(os.MkdirAll(filepath.Join(old, "vendor/outer"), 0o755))
	f.expect(source, "pinned")

	f.must(os.RemoveAll(innermost))
	f.expect(source, "pinned")
	f.CacheDir = f.TempDir()
	f.expectError(source, `submodule "vendor/outer": submodule "inner": git fetch failed`)
}

func TestRefThatIsAnAnnotatedTagsID(t *testing.T) {
	f := newFixture(t)
	f.commit("tagged")
	f.git("tag", "--message=one", "v1")
	f.commit("later")
	for range 2 { // the second time by the lock file
		f.expect(f.source(f.git("rev-parse", "v1")), "tagged")
	}
}
