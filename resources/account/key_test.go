package account_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/resources/internal/conformance"
)

const keys = "/home/web/.ssh/authorized_keys"

func key(n byte) string {
	data := append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), bytes.Repeat([]byte{n}, 32)...)
	return "ssh-ed25519 " + base64.StdEncoding.EncodeToString(data)
}

func keyBlock(name, key string, arguments ...string) string {
	return fmt.Sprintf("resource \"authorized_key\" %q {\n  user = \"web\"\n  key = %q\n  %s\n}\n", name, key, strings.Join(arguments, "\n"))
}

func TestKeyConformance(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web")
		o.Write(keyBlock("a", key(1)) + keyBlock("b", key(2)+" laptop"))
		conformance.Check(t, "authorized_key", o.Case("stat -c '%U %a' /home/web/.ssh "+keys+"; sort "+keys,
			"web 700\nweb 600\n"+key(1)+"\n"+key(2)+" laptop", "mv /home/web/.ssh /home/web/old"))
	})
}

func TestKeyOfANewUser(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Write(keyBlock("a", key(1))).Apply(`failed authorized_key.a user "web" does not exist`)
		o.Write(keyBlock("a", "\uFEFF"+key(1)+" me\r\n") + block("user", "web", `home = "/srv/web"`))
		o.Plan("planned user.web", "planned authorized_key.a unknown until user.web")
		o.Apply("changed user.web", "changed authorized_key.a")
		o.Expect("cat /srv/web/.ssh/authorized_keys", key(1)+" me")
	})
}

func TestOtherLinesStay(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web; install -d -o web /home/web/.ssh; install -m 640 -o web /dev/null " + keys)
		commented, quoted := "# "+key(1)+"\r\n", `command="echo `+key(1)+`" `+key(4)+"\r\n"
		if err := os.WriteFile(keys, []byte(commented+"no-pty "+key(1)+" old\r\n"+quoted+key(2)+"\r\n"+key(5)), 0); err != nil {
			t.Fatal(err)
		}
		o.Write(keyBlock("a", key(1)+" new", `options = ["restrict", "command=\"a \\\" b\""]`) +
			keyBlock("b", key(2), `state = "absent"`) + keyBlock("c", key(3)))
		o.Apply("changed", "changed", "changed")
		o.Apply()
		o.Expect("cat "+keys, commented+`restrict,command="a \" b" `+key(1)+" new\r\n"+quoted+key(5)+"\r\n"+key(3))
		o.Revert("reverted", "reverted", "reverted")
		o.Expect("stat -c '%U %a' "+keys+"; cat "+keys, "web 640\n"+commented+"no-pty "+key(1)+" old\r\n"+quoted+key(2)+"\r\n"+key(5))
	})
}

func TestUsersLinksDoNotSteerTheWrite(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web; mkdir /srv/private; echo mine >/srv/private/authorized_keys")
		o.Write(keyBlock("a", key(1)))
		for setup, want := range map[string]string{
			"ln -s /srv/private .ssh; chown -h web .ssh":          "a link that a user controls",
			"ln -s /srv/private .ssh":                             "a link that a user controls",
			"mkdir .ssh; ln -s /srv/private/authorized_keys .ssh": "is a link, which is not followed",
			"mkdir .ssh; ln /srv/private/authorized_keys .ssh":    "is a hard link",
			"mkdir .ssh; mkfifo " + keys:                          "not a regular file",
			"mkdir .ssh; truncate -s 1G " + keys:                  "larger than the limit",
			"touch .ssh":                                          "not a directory",
		} {
			o.Sh("cd /home/web; rm -rf .ssh; " + setup)
			o.Apply("failed authorized_key.a .*" + want)
			o.Expect("ls -A /srv/private; cat /srv/private/*", "authorized_keys\nmine")
		}

		o.Sh("rm -r /home/web/.ssh; mv /home/web /srv/moved; ln -s ../srv/link /home/web; ln -s /srv/moved /srv/link")
		o.Apply("changed") // root's own links are followed
		o.Write(keyBlock("a", key(1)) + keyBlock("b", key(1), `path = "/srv/keys/web"`)).Apply("changed authorized_key.b")
		o.Expect("stat -c '%U %a' /srv/moved/.ssh/authorized_keys /srv/keys /srv/keys/web | xargs", "web 600 root 755 root 644")
	})
}

func TestWatchFollowsTheHome(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web; install -d -o web /srv/web")
		o.Write(keyBlock("a", key(1))).Start()
		for _, drift := range []string{"usermod -d /srv/web web", "rm /srv/web/.ssh/authorized_keys"} {
			o.Sh(drift)
			o.Until("the key", func() bool { return o.Says("cat /srv/web/.ssh/authorized_keys") == key(1) })
		}
	})
}

func TestKeyFileKeepsItsACL(t *testing.T) {
	// user::rw-, user:1:r--, group::---, mask::r--, other::---
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x01\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web; install -d -o web /home/web/.ssh; install -m 600 -o web /dev/null " + keys)
		xattrs := map[string]string{"system.posix_acl_access": acl, "trusted.note": "kept"}
		for name, value := range xattrs {
			if err := unix.Setxattr(keys, name, []byte(value), 0); err != nil {
				t.Fatal(name, err)
			}
		}
		o.Write(keyBlock("a", key(1))).Apply("changed")
		for name, want := range xattrs {
			value := make([]byte, 100)
			if n, err := unix.Getxattr(keys, name, value); err != nil || string(value[:n]) != want {
				t.Errorf("%s is %q: %v", name, value, err)
			}
		}
	})
}

func TestKeyDoesNotFightAFile(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web")
		o.Write(keyBlock("a", key(1)) + fmt.Sprintf("resource \"file\" \"keys\" {\npath = %q\ncontent = %q\n}", keys, key(2)))
		o.Apply("error Both authorized_key.a .* and file.keys .* disagree about its content")
		o.Expect("ls -A /home/web/.ssh 2>/dev/null || true", "")
	})
}

func TestKeyIsRevokedInAnOddlySavedFile(t *testing.T) {
	onHost(t, func(o *operator) {
		o.Sh("useradd -m web; mkdir /home/web/.ssh")
		o.Write(keyBlock("a", key(1), `state = "absent"`))
		joined := key(1) + " me\r" + key(2)
		o.Sh("echo '" + joined + "' >" + keys)
		o.Apply("failed authorized_key.a .*carriage return")
		o.Expect("cat "+keys, joined)
		o.Sh("echo '\uFEFF" + key(1) + "\n" + key(2) + "' >" + keys)
		o.Apply("changed")
		o.Expect("cat "+keys, key(2))
	})
}
