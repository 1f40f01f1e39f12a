package service_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
)

// share is one of several blocks for the unit app.
func share(label string, arguments ...string) string {
	return fmt.Sprintf("resource \"service\" %q {\n  name = \"app\"\n  %s\n}\n", label, strings.Join(arguments, "\n"))
}

func TestBlocksHoldPartsOfAUnit(t *testing.T) {
	withSystemd(t, func(o *operator) {
		part := func(label, content, argument string) string {
			return fileBlock(label, "/srv/"+label, content) + share(label, argument, "refresh_on = [file."+label+"]")
		}
		o.Prune = true
		o.Write(part("a", "1", up)).Apply("changed file", "changed service.a")
		o.Write(part("a", "1", up)+part("b", "1", "enabled = true")).Apply("changed file.b", "changed service.b enabled: false -> true state: running -> restarted")
		o.Write(part("a", "2", up)+part("b", "1", "enabled = true")).Apply("changed file.a", "changed service.a state: running -> restarted")
		o.Expect(takeLog+";"+look, "start start start\nactive enabled")

		o.Write(part("a", "2", up) + fileBlock("b", "/srv/b", "1")).Apply("reverted service.b enabled: true -> false\n")
		o.Expect(look, "active disabled")
		o.Write(part("a", "2", up) + share("c", up)).Apply("reverted file.b")
		o.Write(share("c", up) + fileBlock("a", "/srv/a", "2")).Apply()
		o.Expect(takeLog+";"+look, "active disabled")
		o.Sh("systemctl enable app") // no longer tend's business
		o.Revert("reverted service.c state: running -> stopped\n", "reverted file.a")
		o.Expect(look, "inactive enabled")
	})
}

func TestWhatLeavesWithOneBlockRefreshesTheOther(t *testing.T) {
	withSystemd(t, func(o *operator) {
		part := func(label string) string {
			return fileBlock(label, "/srv/"+label, "1") + share(label, up, "refresh_on = [file."+label+"]")
		}
		o.Prune = true
		o.Write(part("a")).Apply("changed file", "changed service")
		o.Write(part("a")+part("b")).Apply("changed file", "changed service")
		o.Write(part("a")).Apply("reverted file.b", "changed service.a state: running -> restarted")
	})
}

func TestMaskReturnsWhenNoBlockNeedsTheUnit(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Prune = true
		o.Sh("systemctl mask app")
		o.Write(share("a", up) + share("b", "masked = false", "depends_on = [service.a]")).Apply("changed service.a masked: true -> false state")
		o.Write(share("a", up)).Apply()
		o.Expect(look, "active disabled")
		o.Revert("reverted service.a")
		o.Expect(look, "inactive masked")
	})
}

func TestRevertThatStopsAwaitsNoReadiness(t *testing.T) {
	withSystemd(t, func(o *operator) {
		o.Write(share("a", up, `lifecycle { ready_when = "echo probe >>/tmp/app.log; systemctl is-active app" }`)).Apply("changed service.a")
		o.Expect(takeLog, "start probe")
		o.Revert("reverted service.a state: running -> stopped\n")
		o.Expect(takeLog, "")
	})
}

func TestDisagreementsNameBothBlocks(t *testing.T) {
	for _, c := range [][3]string{
		{up, `state = "stopped"`, "state"}, {"enabled = true", "enabled = false", "enabled"},
		{up, "masked = true", "masked"}, {"masked = true", "enabled = true", "masked"},
	} {
		conformance.Operate(t, kinds).Write(share("a", c[0]) + share("b", c[1])).Plan("error Both service.a .* and service.b .* disagree about its " + c[2])
	}
}
