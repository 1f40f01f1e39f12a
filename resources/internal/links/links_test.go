package links

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestResolveGoesWhereTheKernelWould(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(dir+"/a/b", 0o755))
	for name, target := range map[string]string{"deep": dir + "/a/b", "up": "deep/../x", "chain": "up", "loop": "loop"} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dir, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/a/b": "/a/b", "/deep/new/f": "/a/b/new/f", "/chain": "/a/x"} {
		if got, err := Resolve(dir + path); err != nil || got != dir+want {
			t.Errorf("%s leads to %s, and not %s: %v", path, got, want, err)
		}
	}
	if _, err := Resolve(dir + "/loop/f"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gives %v", err)
	}
}
