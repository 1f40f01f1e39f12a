package service_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/exec"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/sandbox"
	"github.com/tend/tend/resources/service"
)

type operator = conformance.Operator

// unit logs each start and reload.
const unit = `[Service]
ExecStartPre=sh -c 'echo start >>/tmp/%N.log'
ExecStart=sleep infinity
ExecReload=sh -c 'echo reload >>/tmp/%N.log'
[Install]
WantedBy=multi-user.target default.target
`

const (
	look    = "echo $(systemctl is-active app; systemctl is-enabled app)"
	takeLog = "xargs </tmp/app.log; rm -f /tmp/app.log"
	up      = `state = "running"`
)

func kinds() []*resource.Kind { return slices.Concat(service.Kinds(), file.Kinds(), exec.Kinds()) }

func withSystemd(t *testing.T, test func(o *operator)) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Systemd: true}, func() {
		o := conformance.Operate(t, kinds)
		o.Sh("rm -f /tmp/app.log")
		install(t, "/lib/systemd/system/app.service", unit)
		test(o)
	})
}

func install(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func block(name string, arguments ...string) string {
	return fmt.Sprintf("resource \"service\" %q {\n  name = %[1]q\n  %s\n}\n", name, strings.Join(arguments, "\n"))
}

func fileBlock(name, path, content string) string {
	return fmt.Sprintf("resource \"file\" %q {\n  path = %q\n  content = %q\n}\n", name, path, content)
}

func awaitLook(o *operator, want string) {
	o.Helper()
	o.Until(want, func() bool { return o.Says(look) == want })
}

func TestConformance(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Write(block("app", up, "enabled = true"))
		conformance.Check(t, "service", o.Case(look, "active enabled", "systemctl disable app; systemctl stop app || true"))
	})
}

func TestRefreshes(t *testing.T) {
	withSystemd(t, func(o *operator) {
		program := func(hard, soft string, arguments ...string) string {
			return fileBlock("hard", "/srv/hard", hard) + fileBlock("soft", "/srv/soft", soft) +
				block("app", append(arguments, "refresh_on = [file.hard]", "reload_on = [file.soft]")...)
		}
		o.Write(program("1", "1", up)).Apply("changed file", "changed file", "changed service.app state: stopped -> running\n")
		o.Expect(takeLog, "start")
		o.Write(program("1", "2", up)).Plan("planned file", "planned service.app state: running -> reloaded")
		o.Apply("changed file", "changed service.app state: running -> reloaded")
		o.Expect(takeLog, "reload")
		o.Write(program("2", "3", up)).Apply("changed file", "changed file", "changed service.app state: running -> restarted")
		o.Expect(takeLog, "start")
		o.Write(program("3", "3", up, "enabled = true")).Apply("changed file", "changed service.app enabled: false -> true state: running -> restarted")
		o.Expect(takeLog+";"+look, "start\nactive enabled")
		o.Write(program("4", "3", `on_refresh = "reload"`)).Apply("changed file", "changed service.app state: running -> reloaded")
		o.Sh("systemctl stop app")
		o.Write(program("5", "3")).Apply("changed file")
		o.Expect(takeLog, "reload")

		for i := range 7 { // more than systemd's limit on starts
			o.Write(program(fmt.Sprint("many", i), "3", up)).Apply("changed file", "changed service.app")
		}
	})
}

func TestReloadOfEachInstance(t *testing.T) {
	withSystemd(t, func(o *operator) {
		install(t, "/lib/systemd/system/app@.service", unit)
		o.Sh("rm -f /tmp/app@*.log")
		const program = `resource "file" "config" {
			count   = 2
			path    = "/srv/${count.index}"
			content = "%s"
		}
		resource "service" "app" {
			for_each  = ["a", "b"]
			name      = "app@${each.key}"
			state     = "running"
			enabled   = true
			reload_on = [file.config]
		}`
		for _, content := range []string{"1", "2"} {
			o.Write(fmt.Sprintf(program, content)).Apply("changed file", "changed file", "changed service", "changed service")
		}
		o.Expect("cat /tmp/app@*.log | xargs", "start reload start reload")
	})
}

func TestFailedRestartStaysOwed(t *testing.T) {
	withSystemd(t, func(o *operator) {
		install(t, "/lib/systemd/system/app.service", unit+"[Service]\nExecStartPre=sh -c 'cat /srv/config; grep -q good /srv/config'\n")
		program := func(config string) string {
			return fileBlock("config", "/srv/config", config) + block("app", up, "refresh_on = [file.config]")
		}
		o.Write(program("good\n")).Apply("changed", "changed")
		o.Write(program("line 3 is bad\n")).Apply("changed file", "failed service.app the restart of app.service failed.*line 3 is bad")
		o.Sh("echo good >/srv/config; systemctl start app")
		o.Write(program("good\n")).Apply("changed service.app state: running -> restarted")
	})
}

func TestChangedUnitFilesAreLoaded(t *testing.T) {
	withSystemd(t, func(o *operator) {
		const description, dropIn = "systemctl show -P Description app", "/etc/systemd/system/app.service.d/10-mine.conf"
		program := block("app", up)
		o.Write(program).Apply("changed")
		program += fileBlock("unit", "/etc/systemd/system/app.service", unit+"[Unit]\nDescription=own\n")
		o.Write(program).Apply("changed file.unit", "changed service.app unit: changed on disk")
		o.Expect(description, "own")
		for _, text := range []string{"first", "second"} {
			o.Write(program+fileBlock("more", dropIn, "[Unit]\nDescription="+text)).Apply("changed file.more", "changed service.app unit:")
			o.Expect(description, text)
		}
		o.Apply()
		o.Expect(takeLog, "start")

		o.Start()
		o.Sh("printf '[Unit]\\nDescription=third' >/etc/systemd/system/app.service.d/20.conf")
		o.Until("a daemon-reload", func() bool { return o.Says(description) == "third" })
	})
}

func TestNewUnitComesBeforeItsService(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Write(block("new", up, "enabled = true") + fileBlock("unit", "/etc/systemd/system/new.service", unit))
		o.Plan("planned file.unit", "planned service.new unknown until file.unit")
		o.Apply("changed file.unit", "changed service.new")
		o.Revert("reverted service.new enabled: true -> false state: running -> stopped", "reverted file.unit")
	})
}

func TestMasking(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Sh("systemctl enable --now app")
		o.Write(block("app", `state = "stopped"`, "enabled = false", "masked = true")).Apply("changed")
		o.Apply()
		o.Expect(look, "inactive masked")
		o.Write(block("app", up)).Apply("failed service.app app.service is masked")
		o.Revert("reverted")
		o.Expect(look, "active enabled")
		o.Sh("systemctl mask --now app")
		o.Write(block("app", up, "masked = false")).Apply("changed service.app masked: true -> false state: stopped -> running")
	})
}

func TestRevertLeavesRunningWhatWasRunning(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Sh("systemctl start app")
		o.Write(block("app", up)).Apply()
		o.Sh("systemctl stop app")
		o.Apply("changed")
		o.Revert("reverted")
		o.Expect(look, "active disabled")
	})
}

func TestAgentRepairs(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Sh("ln -s app.service /lib/systemd/system/alias.service")
		o.Write(block("alias", up, "enabled = true")).Start()
		for _, drift := range []string{
			"systemctl stop app", "systemctl kill -s KILL app", "systemctl daemon-reexec; systemctl stop app",
		} {
			o.Forget()
			o.Sh(drift)
			o.Await("changed service.alias state")
			awaitLook(o, "active enabled")
		}
		o.Forget()
		o.Sh("systemctl reset-failed app; systemctl restart app; rm /etc/systemd/system/*.wants/app.service")
		o.Await("changed service.alias enabled: false -> true\n")
		if strings.Contains(o.Events(), "state") {
			t.Errorf("somebody's restart was taken for drift:\n%s", o.Events())
		}
	})
}

func TestCrashedServiceIsStartedWhileItIsHeldUp(t *testing.T) {
	for name, c := range map[string]struct{ other, edge string }{
		"blocked": {`command = "test -e /srv/go"`, "depends_on = [exec.other]"},
		"slot": {
			"command = \"touch /srv/held; until test -e /srv/go; do sleep 0.05; done\"\nlifecycle { semaphores = [semaphore.one] }",
			"lifecycle { semaphores = [semaphore.one] }",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withSystemd(t, func(o *operator) {
				program := func(config string) string {
					return "semaphore \"one\" { limit = 1 }\nresource \"exec\" \"other\" {\ncreates = \"/srv/go\"\n" + c.other + "\n}\n" +
						fileBlock("config", "/srv/config", config) + block("app", up, "reload_on = [file.config]", c.edge)
				}
				o.Sh("touch /srv/go")
				o.Write(program("1")).Start()
				defer o.Sh("touch /srv/go")
				o.Sh("rm /srv/go")
				o.Until("the other to be in the way", func() bool {
					return o.Says("ls /srv/held") != "" || strings.Contains(o.Events(), "failed exec.other")
				})
				o.Forget()
				o.Write(program("2")).Await("changed file.config")

				o.Sh("systemctl kill -s KILL app")
				o.Await("changed service.app state: stopped -> running this only keeps it up")
				o.Expect(takeLog+";"+look, "start start\nactive disabled")
				o.Sh("touch /srv/go")
				o.Await("changed service.app state: running -> reloaded")
			})
		})
	}
}

func TestUserManager(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Sh("useradd -m -u 4321 web; install -d -o web /home/web/.config/systemd/user /run/user/4321/systemd; chown web /run/user/4321")
		o.Write(block("app", up, "enabled = true", `user = "web"`) + fileBlock("unit", "/home/web/.config/systemd/user/app.service", unit))
		o.Apply("changed file.unit", "failed service.app no systemd is running for user 4321")
		o.Sh("ln -s /run/systemd/private /run/user/4321/systemd")
		o.Apply("failed service.app .*leads to a process of user 0")

		o.Sh(`rm /run/user/4321/systemd/private
			systemd-run -u manager -p User=web -p Type=notify -p Delegate=yes -E XDG_RUNTIME_DIR=/run/user/4321 /lib/systemd/systemd --user`)
		o.Apply("changed service.app enabled: false -> true state: stopped -> running")
		o.Expect("stat -c %U /tmp/app.log;"+look, "web\ninactive disabled")
		own := conformance.Operate(t, kinds).Write(block("app", `state = "stopped"`, `manager = "user"`))
		own.AsUser(4321, func() { own.Apply("changed service.app state: running -> stopped") })
		install(t, "/home/web/.config/systemd/user/bad.service", "[Service]\nExecStartPre=sh -c 'echo no luck; exit 1'\nExecStart=true\n")
		own.Write(block("bad", up, `user = "web"`)).Apply("failed service.bad the start of bad.service failed.*bad.service: Failed with result", "unmanaged")

		o.Start()
		o.Forget()
		o.Sh("setpriv --reuid web env XDG_RUNTIME_DIR=/run/user/4321 systemctl --user stop app")
		o.Await("changed service.app state: stopped -> running")
	})
}

func TestBadUnits(t *testing.T) {
	withSystemd(t, func(o *operator) {
		install(t, "/lib/systemd/system/broken.service", "[Service]\nType=simple\n")
		install(t, "/lib/systemd/system/brief.service", "[Service]\nType=oneshot\nExecStart=true\n")
		o.Write(block("nope", up) + block("gone", `state = "stopped"`) + block("broken", up) + block("brief", up, "enabled = true") + block("app", `user = "nobody2"`))
		o.Apply("failed service.nope unknown unit nope.service", "warning service.gone there is no unit",
			"failed service.broken broken.service cannot be loaded.*no ExecStart", `failed service.app user "nobody2" does not exist`,
			"changed service.brief", "warning service.brief not converging: brief.service ended at once", "warning service.brief enabled has no effect.*static")
	})
}

func TestWithoutRoot(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Write(block("app", up)).AsUser(65534, func() {
			o.Plan("planned service.app state: stopped -> running")
			o.Apply("failed service.app only root can change the system's services")
		})
	})
}

func TestWithoutSystemd(t *testing.T) {
	sandbox.Run(t, sandbox.Host{}, func() {
		conformance.Operate(t, kinds).Write(block("app", up)).Apply("failed service.app systemd is not running on this host")
	})
}

func TestInvalidArguments(t *testing.T) {
	sandbox.Run(t, sandbox.Host{}, func() { checkInvalidArguments(t) }) // no plan may reach the machine's systemd
}

func checkInvalidArguments(t *testing.T) {
	for program, want := range map[string]string{
		`resource "service" "s" { name = "a b" }`:        "not a unit's name",
		`resource "service" "s" { name = "../x" }`:       "not a unit's name",
		`resource "service" "s" { name = "ngin*" }`:      "not a unit's name",
		`resource "service" "s" { name = "" }`:           "name",
		`resource "service" "s" { name = "getty@" }`:     "is a template",
		block("app", up, "masked = true"):                "cannot run",
		block("app", `manager = "system"`, `user = "x"`): "cannot be set",
		block("app", `reload_on = ["file.x"]`):           "without quotes",

		"resource \"file\" \"f\" {\n path = \"/f\"\n reload_on = []\n}": `"reload_on" is not expected`,
	} {
		conformance.Operate(t, kinds).Write(program).Plan("error .*" + want)
	}
}
