package conformance

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Program writes a program into a new directory, and returns that.
func Program(t *testing.T, text string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Need skips the test unless the programs, with blanks between them, are installed.
func Need(t testing.TB, programs string) {
	t.Helper()
	for program := range strings.FieldsSeq(programs) {
		_, err := exec.LookPath(program)
		if err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// Shell runs a script that must succeed.
func Shell(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("/bin/sh", "-ec", script)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
}

// Tree describes everything below a directory, by path: the mode and content, or
// the target of a link.
func Tree(root string) map[string]string {
	found := map[string]string{}
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil // it vanished under an agent, and the next look will tell
		}
		path := filepath.Join(root, name)
		if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
		} else if info, err := entry.Info(); err == nil {
			var content []byte
			if info.Mode().IsRegular() { // to read a pipe would wait for a writer
				content, _ = os.ReadFile(path)
			}
			found[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), content)
		}
		return nil
	})
	return found
}
