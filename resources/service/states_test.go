package service_test

import (
	"fmt"
	"testing"
)

const (
	bare      = "[Service]\nExecStart=sleep infinity\n"
	installed = "[Install]\nWantedBy=multi-user.target\n"
	allLinks  = `find /etc/systemd/system /run/systemd/system /etc/rc?.d -type l -printf '%p %l\n' | sort`
	// startsAtBoot asks systemd what a boot would pull in. A link in /run alone would be gone by then.
	startsAtBoot = `systemctl daemon-reload; systemctl show -P Wants,Requires multi-user.target | grep -qw %[1]s &&
		{ test ! -L /run/systemd/system/multi-user.target.wants/%[1]s || test -L /etc/systemd/system/multi-user.target.wants/%[1]s; } &&
		echo true || echo false`
)

// fileState is a way to have a unit u in a state that "systemctl is-enabled" prints.
type fileState struct {
	name, printed, setup string
	// boots is the unit that enabling u starts at boot.
	boots string
}

func write(path, text string) string { return fmt.Sprintf("printf %%s '%s' >%s\n", text, path) }

var (
	vendors   = write("/lib/systemd/system/u.service", bare+installed)
	elsewhere = write("/srv/u.service", bare+installed)
	indirect  = write("/lib/systemd/system/u.service", bare+"[Install]\nAlso=%N.socket\nAlso=u.timer\n") +
		write("/lib/systemd/system/u.socket", "[Socket]\nListenStream=/run/u\n"+installed) +
		write("/lib/systemd/system/u.timer", "[Timer]\nOnBootSec=1d\n"+installed)
	initScript = write("/etc/init.d/u", "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: u\n# Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO\n") +
		"chmod +x /etc/init.d/u; mkdir /run/systemd/system-generators; cp /run/throwaway-generators/systemd-sysv-generator /run/systemd/system-generators\n"
)

var changeableStates = []fileState{
	{"disabled", "disabled", vendors, "u.service"},
	{"enabled", "enabled", vendors + "systemctl enable u; systemctl add-wants other.target u", "u.service"},
	{"enabled-runtime", "enabled-runtime", vendors + "systemctl enable --runtime u", "u.service"},
	{"linked", "linked", elsewhere + "systemctl link /srv/u.service", "u.service"},
	{"linked-runtime", "linked-runtime", elsewhere + "systemctl link --runtime /srv/u.service", "u.service"},
	{"linked and enabled", "enabled", elsewhere + "systemctl enable /srv/u.service", "u.service"},
	{"alias", "alias", write("/lib/systemd/system/real.service", bare+installed+"Alias=u.service\n") + "systemctl enable real", "real.service"},
	{"indirect", "indirect", indirect, "u.socket"},
	{"indirect in part", "indirect", indirect + "systemctl enable u.timer", "u.socket"},
	{"indirect by another name", "indirect", vendors + "ln -s /lib/systemd/system/u.service /etc/systemd/system/nick.service", "u.service"},
	{"masked", "masked", vendors + "systemctl mask u", "u.service"},
	{"masked-runtime", "masked-runtime", vendors + "systemctl mask --runtime u", "u.service"},
	{"init script", "disabled", initScript + "update-rc.d u defaults-disabled", "u.service"},
}

func TestEnablingInEveryState(t *testing.T) {
	for _, state := range changeableStates {
		t.Run(state.name, func(t *testing.T) {
			withSystemd(t, func(o *operator) {
				if state.name == "init script" && o.Says("command -v update-rc.d && ls /run/throwaway-generators/*sysv*") == "" {
					o.Skip("this systemd has no support for Debian's init scripts")
				}
				o.Sh(write("/lib/systemd/system/other.target", "[Unit]\n") + state.setup + "\nsystemctl daemon-reload")
				o.Expect("systemctl is-enabled u", state.printed)
				before, atBoot := o.Says(allLinks), fmt.Sprintf(startsAtBoot, state.boots)
				first := o.Says(atBoot) == "false"
				for _, enabled := range []bool{first, !first, first} {
					o.Write(block("u", "masked = false", fmt.Sprint("enabled = ", enabled))).Apply("changed service.u")
					o.Apply()
					o.Expect(atBoot+"; systemctl show -P LoadState "+state.boots, fmt.Sprint(enabled, "\nloaded"))
				}
				o.Revert("reverted service.u")
				o.Expect("systemctl is-enabled u", state.printed)
				o.Expect(allLinks, before)
			})
		})
	}
}

func TestStatesThatCannotChange(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Sh(write("/srv/bare", bare) + write("/srv/generator", `#!/bin/sh
			cp /srv/bare $1/wanted.service; cp /srv/bare $1/unwanted.service
			mkdir $1/multi-user.target.wants; ln -s ../wanted.service $1/multi-user.target.wants`) + `
			install -D /srv/generator /run/systemd/system-generators/test
			cp /srv/bare /lib/systemd/system/static.service
			ln -s static.socket /etc/systemd/system/bad.service
			systemctl daemon-reload; systemd-run -u transient sleep infinity`)
		o.Expect("systemctl is-enabled wanted unwanted static transient | xargs; systemctl list-unit-files --no-legend bad.service | xargs | cut -d' ' -f2",
			"generated generated static transient\nbad")
		before := o.Says(allLinks)
		program := func(enabled string) (text string) {
			for _, name := range []string{"wanted", "unwanted", "static", "transient", "bad", "missing"} {
				text += block(name, "enabled = "+enabled)
			}
			return text
		}
		o.Write(program("true")).Apply("failed service.unwanted .*generated, so it cannot be enabled", "warning service.static enabled has no effect",
			"failed service.transient .*transient, so it cannot be enabled", "failed service.bad", "failed service.missing unknown unit")
		o.Write(program("false")).Apply("failed service.wanted .*cannot be disabled", "warning service.static",
			"warning service.bad", "warning service.missing there is no unit")
		o.Expect(allLinks, before)
	})
}
