package file

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
)

// Every test here changes "the machine", and so runs in a sandbox.

// onMachine makes the case of a program whose results shell commands print.
func onMachine(t *testing.T, program, drift string, looks, converged map[string]string) conformance.Case {
	return conformance.Case{
		Options: agent.Options{Path: conformance.Program(t, program), Kinds: Kinds()},
		Look: func() map[string]string {
			found := map[string]string{}
			for name, command := range looks {
				output, _ := exec.Command("/bin/sh", "-c", command).Output() // a failure prints nothing
				found[name] = strings.TrimSpace(string(output))
			}
			return found
		},
		Drift:     func() { conformance.Shell(t, "/", drift) },
		Converged: converged,
	}
}

// A machine runs one program after another on the same state.
type machine struct {
	*testing.T
	state string
}

func inSandbox(t *testing.T, body func(m machine)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{}, func() { body(machine{t, t.TempDir()}) })
}

func (m machine) shell(script string) {
	m.Helper()
	conformance.Shell(m.T, "/", script)
}

// do expects a text among the events.
func (m machine) do(command func(context.Context, agent.Options) (event.Summary, error), program, want string) {
	m.Helper()
	var told strings.Builder
	_, err := command(m.Context(), agent.Options{
		Path: conformance.Program(m.T, program), Name: "test", StateDir: m.state, Kinds: Kinds(),
		Emit: func(e event.Event) {
			if e.Type == event.Converged {
				fmt.Fprintf(&told, "%d changes, %d failures\n", e.Summary.Changed+e.Summary.Reverted, e.Summary.Failed)
			}
			fmt.Fprintln(&told, e.Type, e.Address, e.Message, e.Diagnostics)
		},
	})
	if !strings.Contains(fmt.Sprint(told.String(), err), want) {
		m.Fatalf("no %q in:\n%s%v", want, &told, err)
	}
}

func TestSysctlConforms(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("rm -rf /etc/sysctl.d")
		conformance.Check(t, "sysctl", onMachine(t, `
			resource "sysctl" "it" {
			  for_each = { "net.ipv4.ip_default_ttl" = "0x21", "net/ipv4/ip_local_port_range" = "40000 50000" }
			  name     = each.key
			  value    = each.value
			}`,
			"echo 9 > /proc/sys/net/ipv4/ip_default_ttl; sed -i s/50000/60000/ /etc/sysctl.d/99-tend.conf",
			map[string]string{"live": "cd /proc/sys/net/ipv4; cat ip_default_ttl ip_local_port_range", "stored": "sort /etc/sysctl.d/*", "made": "ls -d /etc/sysctl.d"},
			map[string]string{"live": "33\n40000\t50000", "stored": "(?s).*ttl = 0x21.*", "made": "/etc/sysctl.d"}))
	})
}

func TestBadSysctlChangesNothing(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("mkdir -p /run/dir; echo 'net/ipv4/ip_default_ttl=64' > /run/conf; cd /proc/sys/net/ipv4; echo 64 > ip_default_ttl; cat tcp_rmem > /run/rmem")
		set := func(name, value, file string) string {
			return fmt.Sprintf("resource \"sysctl\" \"it\" {\nname = %q\nvalue = %q\nfile = %q\n}", name, value, file)
		}
		m.do(agent.Apply, set("net.ipv4.ip_default_ttl", "64", "/run/conf"), "0 changes, 0 failures")
		m.do(agent.Apply, set("net.ipv4.ip_default_tll", "1", "/run/conf"), `Did you mean "ip_default_ttl"?`)
		m.do(agent.Apply, set("net.ipv4", "1", "/run/conf"), "a group of settings")
		m.do(agent.Apply, set("net/../net/ipv4/ip_default_ttl", "1", "/run/conf"), "not the name of a setting")
		m.do(agent.Apply, set("net.ipv4.ip_default_ttl", "999", "/run/conf"), "the kernel refuses")
		m.do(agent.Apply, set("net.ipv4.tcp_rmem", "8192 x", "/run/conf"), "the kernel refuses")
		m.shell("mount -t tmpfs -o ro tmpfs /run/dir")
		m.do(agent.Apply, set("net.ipv4.ip_default_ttl", "9", "/run/dir/conf"), "read-only file system")
		m.shell(`cd /proc/sys/net/ipv4; grep -x 64 ip_default_ttl; test "$(cat tcp_rmem)" = "$(cat /run/rmem)"; test "$(cat /run/conf)" = net/ipv4/ip_default_ttl=64`)
	})
}

func TestHostnameConforms(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell(`printf '# comment\nstored\n' > /etc/hostname`)
		m.do(agent.Apply, `resource "hostname" "it" { name = "two words" }`, "labels of up to 63")
		conformance.Check(t, "hostname", onMachine(t, `resource "hostname" "it" { name = "web1.example.com" }`,
			"hostname drifted",
			map[string]string{"live": "uname -n", "stored": "cat /etc/hostname"},
			map[string]string{"live": "web1.example.com", "stored": "# comment\nweb1.example.com"}))
	})
}

const fstab = "# comment\ntmpfs  /run/made/my\\040data/inner  tmpfs  noauto\n"

func TestMountConforms(t *testing.T) {
	for name, drift := range map[string]string{"unmounted": "umount '/run/made/my data'", "flags": "mount -o remount,exec '/run/made/my data'", "size": "mount -o remount,size=2m '/run/made/my data'"} {
		t.Run(name, func(t *testing.T) {
			inSandbox(t, func(m machine) {
				if err := os.WriteFile(fstabFile, []byte(fstab), 0o644); err != nil {
					t.Fatal(err)
				}
				conformance.Check(t, "mount", onMachine(t, `
					resource "mount" "it" {
					  path    = "/run/made/my data"
					  device  = "tmpfs"
					  type    = "tmpfs"
					  options = ["noexec", "size=1m"]
					}`, drift,
					map[string]string{"live": "grep /run/made /proc/self/mounts", "stored": "findmnt --fstab -rno TARGET,OPTIONS", "made": "ls /run | grep made"},
					map[string]string{"live": ".*noexec.*size=1024k.*", "stored": `/run/made/my\\x20data noexec,size=1m\n.*inner noauto`, "made": "made"}))
			})
		})
	}
}

func mountOf(arguments ...string) string {
	return "resource \"mount\" \"it\" {\npath = \"/run/point\"\n" + strings.Join(arguments, "\n") + "\n}\n"
}

func TestMountComesBeforeWhatLiesInIt(t *testing.T) {
	inSandbox(t, func(m machine) {
		program := `
			resource "file" "inside" { path = "/run/point/sub/file" }
			resource "directory" "root" {
			  path = "/run/point"
			  mode = "0710"
			}
			` + mountOf(`device = "tmpfs"`, `type = "tmpfs"`)
		m.do(agent.Apply, program, "3 changes, 0 failures")
		m.shell("mountpoint /run/point; test -f /run/point/sub/file; stat -c %a /run/point | grep 710; touch /run/point/theirs")
		m.do(agent.Revert, program, "unmounting would destroy the files")
		m.shell("test -f /run/point/theirs; ! grep /run/point /etc/fstab")
	})
}

func TestBadMountChangesNothing(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("echo '# empty' > /etc/fstab")
		m.do(agent.Apply, mountOf(`device = "/run/no-such-device"`, `type = "ext4"`), "no-such-device")
		m.do(agent.Apply, mountOf(`device = "/run/no-such-device"`, `type = "ext4"`, `options = ["nofail"]`), "1 failures")
		m.do(agent.Apply, mountOf(`device = "tmpfs"`, `type = "tmpfs"`, `options = ["nonsense=1"]`), "mount failed")
		m.do(agent.Apply, mountOf(`device = "--all"`), "cannot begin with -")
		m.shell("test ! -e /run/point; mkdir /run/point /run/other; mount -t tmpfs tmpfs /run/point")
		m.do(agent.Apply, mountOf(`device = "/run/other"`, `options = ["bind"]`), "unmount it first")
		busy, err := os.Open("/run/point")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = busy.Close() }()
		m.do(agent.Apply, mountOf(`state = "absent"`), "busy")
		m.shell(`mountpoint /run/point; test "$(cat /etc/fstab)" = '# empty'`)
	})
}

func TestExistingMountReturns(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("mkdir /run/point; echo 'none /run/point/ tmpfs size=1m' | tee /etc/fstab > /run/before; mount /run/point")
		for _, program := range []string{mountOf(`device = "tmpfs"`, `type = "tmpfs"`, `options = ["ro,size=2m"]`), mountOf(`state = "absent"`)} {
			m.do(agent.Apply, program, "1 changes, 0 failures")
			m.shell("! findmnt /run/point -O rw || exit 1; ! grep size=1m /etc/fstab")
			m.do(agent.Apply, program, "0 changes, 0 failures")
			m.do(agent.Revert, program, "1 changes, 0 failures")
			m.shell("findmnt /run/point -O rw,size=1024k; cmp /etc/fstab /run/before")
		}
	})
}

func TestBindMount(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("mkdir /run/source; touch /run/source/file")
		for option, check := range map[string]string{"ro": "! touch /run/point/file", "rw": "touch /run/point/file"} {
			program := mountOf(`device = "/run/source"`, `options = ["bind", "`+option+`"]`)
			m.do(agent.Apply, program, "1 changes, 0 failures")
			m.do(agent.Apply, program, "0 changes, 0 failures")
			m.shell("touch /run/source/file; test -f /run/point/file; " + check)
		}
		m.do(agent.Revert, mountOf(`device = "/run/source"`), "1 changes, 0 failures")
		m.shell("test ! -e /run/point -a -f /run/source/file")
	})
}

func TestHiddenMountIsNotTakenForTheOneThatIsSeen(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell("mkdir -p /run/outer/inner; mount -t tmpfs tmpfs /run/outer/inner; mount -t tmpfs tmpfs /run/outer")
		program := "resource \"mount\" \"it\" {\npath = \"/run/outer/inner\"\ndevice = \"tmpfs\"\ntype = \"tmpfs\"\npersist = false\n}"
		m.do(agent.Apply, program, "1 changes, 0 failures")
		m.do(agent.Apply, program, "0 changes, 0 failures")
		m.shell("mountpoint /run/outer/inner; ! grep /run/outer /etc/fstab")
	})
}

func TestAnotherUsersLinkSteersNothing(t *testing.T) {
	inSandbox(t, func(m machine) {
		m.shell(`mkdir /run/home /run/home/own /run/private; echo kept >/run/private/f; tar -cf /run/source -C /run/private f
			ln -s ../private /run/home/out; ln -s own /run/home/in; chown -hR nobody /run/home`)
		for kind, arguments := range map[string]string{
			"line":    "line = \"x\"\ncreate = true",
			"archive": `source = "/run/source"`,
			"mount":   "device = \"tmpfs\"\ntype = \"tmpfs\"",
		} {
			through := func(link string) string {
				return fmt.Sprintf("resource %q \"it\" {\npath = \"/run/home/%s/%[1]s\"\n%[3]s\n}", kind, link, arguments)
			}
			m.do(agent.Apply, through("out"), "who does not own /run/private")
			m.shell(`test "$(ls -A /run/private)" = f`)
			m.do(agent.Apply, through("in"), "1 changes, 0 failures")
			m.do(agent.Apply, through("in"), "0 changes, 0 failures")
		}
		m.shell("mount -t tmpfs tmpfs /run/private; touch /run/private/f; ln -s private /run/point; chown -h nobody /run/point")
		m.do(agent.Apply, mountOf(`state = "absent"`), "not followed")
		m.shell("test -f /run/private/f; mountpoint /run/private")
	})
}
