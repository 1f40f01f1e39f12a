package gitmod

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestEveryKindOfRef(t *testing.T) {
	f := newFixture(t)
	first := f.commit("one")
	f.git("tag", "light")
	f.commit("two")
	f.git("tag", "--annotate", "--message=release", "v1.0+build")
	f.commit("three")
	f.git("branch", "topic/main")
	f.commit("four")
	for ref, want := range map[string]string{
		"": "four", "main": "four", "refs/heads/main": "four", "topic/main": "three", "v1.0+build": "two",
		"light": "one", first: "one", first[:8]: "one", strings.ToUpper(first): "one",
	} {
		f.CacheDir = t.TempDir()
		f.expect(f.source(ref), want)
	}
}

func TestLocalPaths(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	relative, err := filepath.Rel(f.LockDir, f.repo)
	f.must(err)
	f.expect("git::"+f.repo+"//web", "one")
	f.expect("git::"+relative+"//web", "one")
}

func TestSHA256Repository(t *testing.T) {
	f := newFixture(t, "--object-format=sha256")
	f.commit("one")
	f.expect(f.source("main"), "one")
}

func TestPinHoldsUntilUpgrade(t *testing.T) {
	for _, protocol := range []string{"0", "2"} { // the older gives out only the tips of refs
		f := newFixture(t)
		f.git("config", "--global", "protocol.version", protocol)
		f.commit("one")
		f.expect(f.source("main"), "one")
		f.commit("two")
		f.expect(f.source("main"), "one")
		f.CacheDir = t.TempDir()
		f.expect(f.source("main"), "one")
		f.Upgrade = true
		f.expect(f.source("main"), "two")
		f.Upgrade = false
		f.expect(f.source("main"), "two")
	}
}

func TestOfflineAndWithoutGit(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	f.expect(f.source("main"), "one")
	f.must(os.RemoveAll(f.repo))
	t.Setenv("PATH", t.TempDir())
	f.expect(f.source("main"), "one")
	f.expectError(f.source("other"), "needs the git program")
}

func TestErrorsNameTheirCause(t *testing.T) {
	f := newFixture(t)
	f.expectError(f.source(""), "empty or has no default branch")
	f.must(os.Symlink(t.TempDir(), filepath.Join(f.repo, "out")))
	f.must(os.Symlink("web", filepath.Join(f.repo, "in")))
	f.commit("one")
	f.expect("git::"+f.repo+"//in", "one")
	f.expectError("git::"+f.repo+"//out", "leads out of the repository")
	f.expectError("git::"+f.repo+"//db", `has no directory "db"`)
	f.expectError("git::"+f.repo+"//web/main.hcl", "has no directory")
	f.expectError("git::"+filepath.Join(f.repo, "missing"), "git ls-remote failed")
	for _, ref := range []string{"nope", "abcdef01", strings.Repeat("a", 40)} {
		f.expectError(f.source(ref), "?ref="+ref+": the repository has no such branch")
	}
	f.write(f.lockPath(), "version 1\ngit::"+f.repo+" "+strings.Repeat("a", 40))
	f.expectError("git::"+f.repo, "which the repository no longer has")
	if litter, _ := filepath.Glob(filepath.Join(f.CacheDir, "git", ".*")); litter != nil {
		t.Errorf("left behind: %v", litter)
	}
}

func TestCancellation(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := NewResolver(f.Options).Resolve(ctx, f.source("")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestResolversShareACache(t *testing.T) {
	f := newFixture(t)
	commit := f.commit("one")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			dir, err := NewResolver(f.Options).Resolve(t.Context(), f.source("main"))
			if err != nil || !strings.HasSuffix(dir, commit+"/web") {
				t.Errorf("got %q, %v", dir, err)
			}
		})
	}
	group.Wait()
}

func TestCacheIsPrivate(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	f.expect(f.source(""), "one")
	dir := filepath.Join(f.CacheDir, "git")
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
	f.must(os.Chmod(dir, 0o777))
	f.expectError(f.source(""), "another user can write")
}

func TestNoHookFilterOrConversionRuns(t *testing.T) {
	f := newFixture(t)
	f.write(filepath.Join(f.repo, ".gitattributes"), "*.hcl filter=mark eol=crlf\n")
	f.commit("one\n")
	hooks, mark := t.TempDir(), filepath.Join(t.TempDir(), "ran")
	for _, hook := range []string{"post-checkout", "post-index-change", "reference-transaction"} {
		f.write(filepath.Join(hooks, hook), "#!/bin/sh\ntouch "+mark+"\n")
	}
	f.git("config", "--global", "core.hooksPath", hooks)
	f.git("config", "--global", "core.autocrlf", "true")
	f.git("config", "--global", "filter.mark.smudge", "touch "+mark)
	f.expect(f.source(""), "one\n")
	if _, err := os.Stat(mark); err == nil {
		t.Error("a hook or filter ran")
	}
}

func TestWithinAGitHook(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	theirs := t.TempDir()
	for _, name := range []string{"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"} {
		t.Setenv(name, filepath.Join(theirs, name))
	}
	f.expect(f.source(""), "one")
	if entries, _ := os.ReadDir(theirs); len(entries) > 0 {
		t.Errorf("the hook's repository got %v", entries)
	}
}
