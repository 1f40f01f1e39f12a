package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
)

// share is one of several blocks for the account web.
func share(kind, label string, arguments ...string) string {
	return fmt.Sprintf("resource %q %q {\n  name = \"web\"\n  %s\n  lifecycle { on_remove = \"revert\" }\n}\n", kind, label, strings.Join(arguments, "\n"))
}

const describe = "echo $(id -Gn web; getent passwd web | cut -d: -f5,7)"

func TestBlocksHoldPartsOfAUser(t *testing.T) {
	onHost(t, func(o *operator) {
		groups := share("user", "groups", `groups = ["adm", "audio"]`)
		shell := share("user", "shell", `shell = "/bin/bash"`, `comment = "Web"`)
		more := share("user", "more", `groups = ["audio", "video"]`, `comment = "Web"`)
		o.Sh("useradd -s /bin/dash -c Old -G mail web")
		before := o.Says("cat /etc/passwd /etc/group")
		o.Write(groups+shell+more).Apply("changed", "changed", "changed")
		o.Apply()
		o.Expect(describe, "web adm mail audio video Web:/bin/bash")
		o.Write(shell + more).Apply("reverted user.groups groups adm: member ->\n")
		o.Write(more).Apply("reverted user.shell shell: /bin/bash -> /bin/dash\n")
		o.Expect(describe, "web mail audio video Web:/bin/dash")

		o.Sh("usermod -s /bin/sh web") // no longer tend's business
		o.Revert("reverted user.more")
		o.Expect("cat /etc/passwd /etc/group", strings.Replace(before, "/home/web:/bin/dash", "/home/web:/bin/sh", 1))
	})
}

func TestNewUserIsMadeWithTheArgumentsOfAll(t *testing.T) {
	onHost(t, func(o *operator) {
		const homes = `resource "directory" "homes" {
			path  = "/srv/homes"
			mode  = "0711"
			purge = true
		}` + "\n"
		blocks := []string{
			share("user", "id", "uid = 4321", `groups = ["adm"]`), share("user", "home", `home = "/srv/homes/web"`, "create_home = true"),
			share("user", "group", `group = "team"`, `comment = "Web"`), share("user", "system", "system = true", `groups = ["audio"]`),
		}
		before := o.Says("cat /etc/passwd /etc/group")
		o.Sh("echo hello >/etc/skel/.greeting")
		for first := range blocks {
			o.Write(strings.Join(append(blocks[first:], blocks[:first]...), "") + homes + block("group", "team"))
			o.Apply("changed group", "changed directory", "changed user.group state", "changed user.home home", "changed user.id groups", "changed user.system groups")
			o.Apply()
			o.Expect(describe+"; getent group web; ls -d /home/web; stat -c %u:%G /srv/homes/web/.greeting", "team adm audio Web:/usr/sbin/nologin\n4321:team")
			o.Sh("rm -r /srv/homes/web")
			o.Revert("reverted", "reverted", "reverted", "reverted", "reverted", "reverted")
			o.Expect("cat /etc/passwd /etc/group", before)
		}
	})
}

func TestUserThatTendMadeGoesWithTheLastBlock(t *testing.T) {
	onHost(t, func(o *operator) {
		const inspect = describe + "; getent shadow web | cut -d: -f2"
		o.Sh("useradd -G audio web")
		plain := o.Says(inspect)
		o.Sh("userdel web")
		maker := share("user", "maker", `shell = "/bin/bash"`, `comment = "Web"`, `groups = ["adm"]`, `password_hash = "$6$a$b"`)
		other := share("user", "other", `groups = ["audio"]`)
		o.Write(maker).Apply("changed user.maker")
		o.Write(maker + other).Apply("changed user.other")
		o.Write(other).Apply("reverted user.maker")
		o.Expect(inspect, plain)
		o.Write(block("group", "adm")).Apply("reverted user.other state: present -> absent")
		o.Expect("getent passwd web; getent group web", "")
	})
}

func TestBlocksHoldPartsOfAGroup(t *testing.T) {
	onHost(t, func(o *operator) {
		plain, numbered, none := share("group", "plain"), share("group", "numbered", "gid = 4321"), `resource "file" "none" { path = "/etc/passwd" }`
		o.Write(plain + numbered).Apply("changed group.* state: absent -> present gid: -> 4321")
		o.Write(plain).Apply("reverted group.numbered there is nothing")
		o.Write(none).Apply("reverted group.plain state: present -> absent")

		o.Sh("groupadd -g 4000 web")
		o.Write(plain + numbered + none).Apply("changed group.numbered gid: 4000 -> 4321")
		o.Write(plain + none).Apply("reverted group.numbered gid: 4321 -> 4000")
		o.Write(none).Apply("reverted group.plain there is nothing")
		o.Expect("getent group web", "web:x:4000:")
	})
}

func TestDisagreementsNameBothBlocks(t *testing.T) {
	for _, c := range [][4]string{
		{"user", `shell = "/bin/sh"`, `shell = "/bin/bash"`, "its shell"},
		{"user", `state = "absent"`, `groups = ["adm"]`, "its state"},
		{"user", `password_hash = "$6$a"`, `password_hash = "$6$b"`, "its password_hash"},
		{"user", `create_home = true`, `create_home = false`, "its create_home"},
		{"user", "groups = [\"adm\"]\nexact_groups = true", `groups = ["adm", "sudo"]`, "the group sudo, which exact_groups rules out"},
		{"user", `groups = ["sudo"]`, "groups = []\nexact_groups = true", "the group sudo"},
		{"group", "gid = 1", "gid = 2", "its gid"},
		{"group", "", `state = "absent"`, "its state"},
	} {
		o := conformance.Operate(t, kinds).Write(share(c[0], "a", c[1]) + share(c[0], "b", c[2]))
		o.Plan(fmt.Sprintf(`error Both %s.a .* and %[1]s.b .* disagree about %s`, c[0], c[3]))
	}
}

func TestDroppedGroupLeavesAsABlockDoes(t *testing.T) {
	onHost(t, func(o *operator) {
		before := o.Says("cat /etc/passwd /etc/group")
		o.Write(block("user", "web", `groups = ["adm", "audio", "video"]`)).Apply("changed user.web")
		o.Write(block("user", "web", `groups = ["adm", "audio"]`)).Apply("unmanaged user.web .*dropped")
		o.Prune = true
		o.Apply("reverted user.web groups video: member ->\n")
		o.Prune = false
		o.Write(block("user", "web", `groups = ["adm"]`)).Apply("unmanaged user.web")
		o.Revert("reverted user.web", "reverted user.web")
		o.Expect("cat /etc/passwd /etc/group", before)

		o.Sh("useradd -G mail web")
		o.Write(share("user", "a", `groups = ["adm", "mail", "video"]`)).Apply("changed user.a")
		o.Write(share("user", "a", `groups = ["video"]`)).Apply("reverted user.a groups adm: member ->\n")
		o.Expect("id -Gn web", "web mail video")
	})
}
