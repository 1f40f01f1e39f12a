package asg

import (
	"strings"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/lang/importer"
)

func TestImportLeavesNothingToPlan(t *testing.T) {
	for name, c := range map[string]struct{ arguments, want string }{
		"plain": {`load_balancers = ["front"]; tags = { "a b" = "$${x}" }; group_tags = { team = "ops" }; suspended_processes = ["AZRebalance"]; ` +
			`default_cooldown = "90s"; notification_topic = "` + topic + `"`,
			`load_balancers = ["front"]; "a b" = "$${x}"; group_tags = { "team" = "ops" }; ["AZRebalance"]; "1m30s"; version = "2"; max_size = 4; ` + topic},
		"mixed": {`mixed_instances_policy {; instance_types = ["m5.large", "c5.large"]; on_demand_base_capacity = 1; }`,
			`instance_types = ["m5.large", "c5.large"]; on_demand_base_capacity = 1`},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.declare(sized(1, 4, 2), version("2"), c.arguments).apply()
			block, err := importer.Import(t.Context(), kindsAt(r.timing), "asg", r.aws.Name+":web", false)
			if err != nil {
				t.Fatal(err)
			}
			r.contains(strings.Join(strings.Fields(block.HCL), " "), strings.Split(c.want, "; ")...)
			r.forget()
			r.write("main.hcl", block.HCL)
			r.equal("changes planned", r.do(agent.Plan).Planned, 0)

			if _, err = importer.Import(t.Context(), kindsAt(r.timing), "asg", r.aws.Name+":nope", false); err == nil {
				t.Fatal("a missing group was imported")
			}
			r.contains(err.Error(), "there is no such group in "+r.aws.Name)
		})
	}
}
