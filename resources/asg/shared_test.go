package asg

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tend/tend/agent"
)

func TestLikeBlocksHoldOneGroup(t *testing.T) {
	r := parallelRig(t)
	declare := func(labels ...string) {
		var program string
		for _, label := range labels {
			arguments := body(version("1"), sized(1, 2, 1), `availability_zones = ["a"]`, `lifecycle { on_remove = "revert" }`)
			program += fmt.Sprintf("resource \"asg\" %q {\nname = \"web\"\nregion = %q\n%s\n}\n", label, r.aws.Name, arguments)
		}
		r.write("main.hcl", program)
	}
	declare("a", "b", "c")
	r.apply()
	r.equal("changes", strings.Count(r.log(), "changed asg."), 1)
	declare("b", "c")
	r.apply()
	r.equal("the group stays", r.web() != nil, true)
	r.do(agent.Revert)
	r.equal("deletions", strings.Count(r.log(), "-> absent"), 1)
	r.equal("the group is gone", r.web() == nil, true)
}
