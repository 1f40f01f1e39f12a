package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// fakeUsers returns a database over a private file, with getent as the only program in PATH.
func fakeUsers(t *testing.T, passwd, getent string) *database {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if getent != "" {
		writeScript(t, dir, "getent", "#!/bin/sh\n"+getent)
	}
	db := &database{noun: "user", name: "passwd", file: filepath.Join(dir, "passwd")}
	must(t, os.WriteFile(db.file, []byte(passwd), 0o600))
	return db
}

func wantRecord(t *testing.T, db *database, key string, want record) {
	t.Helper()
	if got, err := db.lookup(t.Context(), key); err != nil || got != want {
		t.Fatalf("%s: got %+v, %v; want %+v", key, got, err, want)
	}
}

func TestLookupOnThisSystem(t *testing.T) {
	if uid, gid, err := LookupUser("root"); uid != 0 || gid != 0 || err != nil {
		t.Errorf("root: %d, %d, %v", uid, gid, err)
	}
	if uid, gid, err := LookupUser("1987654"); uid != 1987654 || gid != -1 || err != nil {
		t.Errorf("a bare id: %d, %d, %v", uid, gid, err)
	}
	for key, want := range map[string]int{"root": 0, "1987654": 1987654} {
		if gid, err := LookupGroup(key); gid != want || err != nil {
			t.Errorf("group %s: %d, %v", key, gid, err)
		}
	}
	_, err := LookupGroup("no-such-group")
	wantError(t, err, `group "no-such-group" does not exist`)
}

func TestLookupSeesChangesToTheFile(t *testing.T) {
	db := fakeUsers(t, "# comment\n\nbroken:x\n+::0:0:::\nann:x:7:8::/home/ann:/bin/sh\n", "")
	wantRecord(t, db, "ann", record{"ann", 7, 8, "/home/ann"})
	wantRecord(t, db, "7", record{"ann", 7, 8, "/home/ann"})
	wantRecord(t, db, "0", record{id: 0, group: -1})
	if _, err := db.lookup(t.Context(), "bob"); !errors.Is(err, ErrNoAccount) {
		t.Fatalf("bob: %v", err)
	}

	must(t, os.WriteFile(db.file, []byte("ann:x:9:9::/:\nbob:x:7:7::/:"), 0o600))
	wantRecord(t, db, "ann", record{"ann", 9, 9, "/"})
	wantRecord(t, db, "bob", record{"bob", 7, 7, "/"})
}

func TestAnswersFromNSSAreCachedButFailuresAreNot(t *testing.T) {
	db := fakeUsers(t, "", `[ -e "$0.up" ] || exit 2; echo "$2:*:5000:5001::/net/$2:/bin/sh"`)
	up := filepath.Join(filepath.Dir(db.file), "getent.up")
	_, err := db.lookup(t.Context(), "eve")
	wantError(t, err, `user "eve" does not exist`)

	must(t, os.WriteFile(up, nil, 0o600))
	wantRecord(t, db, "eve", record{"eve", 5000, 5001, "/net/eve"})
	must(t, os.Remove(up))
	wantRecord(t, db, "eve", record{"eve", 5000, 5001, "/net/eve"})
}

func TestMalformedKeysNeverReachGetent(t *testing.T) {
	db := fakeUsers(t, "", "echo root:x:0:0::/root:/bin/sh")
	for _, key := range []string{"", "-1", "--help", "+0", " 0", "\t0", "4294967295", "4294967296", "a\x00"} {
		if got, err := db.lookup(t.Context(), key); !errors.Is(err, ErrNoAccount) {
			t.Errorf("%q: got %+v, %v", key, got, err)
		}
	}
}

func TestNamingTheCurrentUserNeedsNoPrivilege(t *testing.T) {
	t.Setenv("USER", "stale")
	c := shell(`[ "$USER" != stale ] && echo "$(id -u) $HOME"`)
	c.User, c.Env = strconv.Itoa(os.Geteuid()), map[string]string{"HOME": "/chosen"}
	wantStdout(t, c, c.User+" /chosen\n")
}

func TestRunAsAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing user needs root")
	}
	nobody, err := users.lookup(t.Context(), "nobody")
	if err != nil {
		t.Skip(err)
	}
	c := shellIn("/", `echo $(cat /dev/stdin) $(id -u) $(id -G) $USER $LOGNAME $HOME >/dev/stdout && : >/dev/stderr`)
	c.Stdin, c.User = "in", "nobody"
	wantStdout(t, c, fmt.Sprintf("in %d %d nobody nobody %s\n", nobody.id, nobody.group, nobody.home))
	c.User = "54321"
	wantStdout(t, c, "in 54321 65534 54321 54321 /\n")

	c.Dir = t.TempDir()
	must(t, os.Chmod(c.Dir, 0o700))
	_, err = Run(t.Context(), c)
	wantError(t, err, `as user "54321"`, c.Dir, "permission denied")
}

func BenchmarkLookupUser(b *testing.B) {
	for b.Loop() {
		_, _, err := LookupUser("root")
		must(b, err)
	}
}
