package asg

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/resources/asg/internal/simulator"
	"github.com/tend/tend/resources/internal/conformance"
)

// Two programs that differ in every setting.
var (
	oneWay = body(sized(1, 4, 2), version("1"), `subnets = ["subnet-b", "subnet-a"]; placement_group = "near"
		health_check_type = "ELB"; health_check_grace_period = "90s"; default_cooldown = "1m"; max_instance_lifetime = "48h"
		termination_policies = ["OldestInstance", "Default"]; protect_from_scale_in = true; metrics = ["GroupMinSize", "GroupMaxSize"]
		load_balancers = ["front"]; target_group_arns = ["`+blue+`"]; suspended_processes = ["AZRebalance"]
		tags = { team = "a & <b>", old = "" }; group_tags = { cost = "7" }; notification_topic = "`+topic+`"`)
	otherWay = body(sized(0, 5, 3), version("$Latest"), `subnets = ["subnet-c"]; placement_group = ""
		health_check_type = "EC2"; health_check_grace_period = "0s"; default_cooldown = "0s"; max_instance_lifetime = "0s"
		termination_policies = ["Default", "OldestInstance"]; protect_from_scale_in = false; metrics = ["GroupTotalInstances"]
		load_balancers = []; target_group_arns = ["`+green+`"]; suspended_processes = ["ScheduledActions"]
		tags = { team = "c" }; propagate_tags = false; purge_tags = true
		notification_topic = "`+topic+`2"; notification_types = ["autoscaling:EC2_INSTANCE_LAUNCH"]
		mixed_instances_policy {; instance_types = ["m5.large", "m6i.large"]; on_demand_percentage_above_base_capacity = 0; }`)
)

// settings describes the group, but for its instances and tend's own tags.
func (r *rig) settings() string {
	g := r.web()
	tags := where(g.Tags, func(t simulator.Tag) bool { return t.Key != createdTag })
	return fmt.Sprintln(g.MinSize, g.MaxSize, g.DesiredCapacity, g.LaunchTemplate, g.MixedInstancesPolicy != nil, g.VPCZoneIdentifier, g.PlacementGroup,
		g.HealthCheckType, g.HealthCheckGracePeriod, g.DefaultCooldown, g.MaxInstanceLifetime, g.TerminationPolicies, g.NewInstancesProtectedFromScaleIn,
		g.EnabledMetrics, g.LoadBalancerNames, g.TargetGroupARNs, g.SuspendedProcesses, tags, g.Topics)
}

func TestConformance(t *testing.T) {
	r := parallelRig(t).declare(sized(1, 3, 2), version("1"), `load_balancers = ["front"]`)
	conformance.Check(t, "asg", conformance.Case{
		Options:   r.options(),
		Look:      func() map[string]string { return map[string]string{"web": r.shape()} },
		Converged: map[string]string{"web": `1\.\.3=2 \[1 1\]`},
		Drift:     func() { r.aws.Do(func() { r.web().MaxSize = 9 }) },
	})
}

func TestEverySettingIsCreatedChangedAndReverted(t *testing.T) {
	r := parallelRig(t)
	r.aws.PageSize = 1
	r.aws.AddTemplate("api", 1)
	r.declare(oneWay).apply()
	original := r.settings()
	r.equal("created", original, fmt.Sprintln("1 4 2 &{lt-web web 1} false subnet-a,subnet-b near ELB 90 60 172800 [OldestInstance Default] true",
		"[GroupMaxSize GroupMinSize] [front] ["+blue+"] [AZRebalance] [{cost 7 false} {old  true} {team a & <b> true}]", map[string][]string{topic: usualNotifications}))
	r.equal("serving", r.aws.Serving(r.web()), 2)

	r.forget()
	r.declare(otherWay).do(agent.Plan)
	r.equal("writes of a plan", r.writes(), "[]")
	r.contains(r.log(), "min_size: 1 -> 0", "launch_template: web version 1 -> web version $Latest", "default_cooldown: 1m0s -> 0s",
		"target_group_arns: "+blue+" -> "+green, "tags cost: 7 (group only) -> \n", "instance_types:  -> m5.large, m6i.large")
	r.apply()
	r.equal("changed", r.settings(), fmt.Sprintln("0 5 3 <nil> true subnet-c  EC2 0 0 0 [Default OldestInstance] false",
		"[GroupTotalInstances] [] ["+green+"] [ScheduledActions] [{team c false}] map["+topic+"2:[autoscaling:EC2_INSTANCE_LAUNCH]]"))
	r.equal("the policy", fmt.Sprint(r.web().MixedInstancesPolicy.Overrides, r.web().MixedInstancesPolicy.Percent), "[{m5.large } {m6i.large }] 0")

	r.do(agent.Revert)
	r.equal("reverted", r.settings(), original)
}

func TestWhatIsLeftOutIsNotManaged(t *testing.T) {
	r := parallelRig(t)
	r.declare(oneWay).apply()
	before := r.settings()
	r.declare(`max_size = 4`).apply()
	r.equal("writes", r.writes(), "[]")
	r.equal("settings", r.settings(), before)
}

func TestANewGroupGetsTheRegionsZonesAndMayBeEmpty(t *testing.T) {
	r := parallelRig(t)
	r.declare(sized(0, 0, 0), `launch_template { id = "lt-web" }`).apply()
	r.equal("shape", r.shape(), "0..0=0 []")
	r.equal("zones", r.web().AvailabilityZones, []string{r.aws.Name + "a", r.aws.Name + "b"})
}

func TestCallsAreSplitAtTheLimits(t *testing.T) {
	r := parallelRig(t)
	var names, arns []string
	for i := range 12 {
		names, arns = append(names, fmt.Sprint("lb", i)), append(arns, fmt.Sprint(blue, i))
		r.aws.AddBalancer(names[i])
		r.aws.AddBalancer(arns[i])
	}
	r.declare(sized(0, 90, 80), version("1"), "protect_from_scale_in = true", "load_balancers = "+list(names), "target_group_arns = "+list(arns)).apply()
	r.equal("attached", fmt.Sprint(len(r.web().LoadBalancerNames), len(r.web().TargetGroupARNs)), "12 12")
	r.declare("load_balancers = []; target_group_arns = []; decrement_desired_capacity = true", "detach_instances = "+list(r.ids()[:25])).apply()
	r.equal("left", fmt.Sprint(len(r.ids()), r.web().DesiredCapacity, r.web().TargetGroupARNs), "55 55 []")
	r.declare(`state = "absent"`).apply()
	r.equal("shape", r.shape(), "absent")
}

func list(values []string) string {
	text, err := json.Marshal(values)
	must(err)
	return string(text)
}

func TestAnOldBalancerStaysUntilTheNewOneServes(t *testing.T) {
	r := parallelRig(t)
	r.declare(sized(2, 2, 2), version("1"), `target_group_arns = ["`+blue+`"]`).apply()
	r.aws.Balancers[green].Rejects = func(*simulator.Instance) bool { return true }
	r.declare(`wait_timeout = "200ms"; target_group_arns = ["`+green+`"]`).fails(agent.Apply, "gave up after 200ms", "0 of 2 are healthy")
	r.equal("attached", r.web().TargetGroupARNs, []string{blue, green})
}

func TestAFailedWaitIsRepeated(t *testing.T) {
	r := parallelRig(t)
	r.aws.Templates["web"].Unlaunchable["1"] = "We currently do not have sufficient capacity"
	r.declare(sized(2, 2, 2), version("1"), `wait_timeout = "200ms"`)
	for range 2 {
		r.fails(agent.Apply, "0 of 2 are healthy", "AWS says: We currently do not have sufficient capacity")
	}
	clear(r.aws.Templates["web"].Unlaunchable)
	r.declare(sized(2, 2, 2), version("1")).apply()
	r.equal("shape", r.shape(), "2..2=2 [1 1]")
}

func TestWaitingCanBeTurnedOff(t *testing.T) {
	r := parallelRig(t)
	r.aws.Delay = 1000
	r.declare(sized(2, 2, 2), version("1"), "wait_for_instances = false").do(agent.Apply)
	r.equal("serving", r.aws.Serving(r.web()), 0)
}

func TestAFileFollowsTheGroup(t *testing.T) {
	r := parallelRig(t)
	r.declare("min_size = 1; max_size = 3", version("$Latest"))
	r.write("file.hcl", body(`resource "file" "list" {; path = "list"`,
		`content = "${asg.web.healthy_instances}%{for i in asg.web.instances} ${i.id},${i.address},${i.version},${i.health},${i.lifecycle_state},${substr(i.zone, -1, 1)}%{endfor}"; }`))
	holds := func(want string) {
		r.eventually(want, func() bool {
			content, _ := os.ReadFile(filepath.Join(r.dir, "list")) // it may not be there yet
			return string(content) == want
		})
	}
	r.whileRunning(func() {
		holds("1 i-0001,192.0.2.1,2,Healthy,InService,b")
		r.aws.Do(func() { r.web().DesiredCapacity, r.aws.Calls = 2, nil })
		holds("2 i-0001,192.0.2.1,2,Healthy,InService,b i-0002,192.0.2.2,2,Healthy,InService,a")
		r.equal("writes against a scaling policy", r.writes(), "[]")
	})
}

func TestAMovingGroupIsPolledMoreOften(t *testing.T) {
	calm, isChanging := &watch{}, &watch{}
	isChanging.changing.Store(true)
	var order string
	p := poller{polls: map[*watch]func(){calm: func() { order += "c" }, isChanging: func() { order += "m" }}}
	for tick := 1; tick <= 2*idleTicks; tick++ {
		for _, poll := range p.due(tick) {
			poll()
		}
	}
	if strings.Count(order, "c") != 2 || strings.Count(order, "m") != 2*idleTicks {
		t.Errorf("the polls were %s", order)
	}
}

func TestOutputsSurviveTheJournal(t *testing.T) {
	stored := outputs{ARN: "arn", Healthy: 1, Instances: []instance{{"i-1", "a", "192.0.2.1", "Healthy", "InService", "2"}}}
	data, err := schema.Marshal(&stored)
	must(err)
	var back outputs
	must(schema.Unmarshal(data, &back))
	if fmt.Sprint(back) != fmt.Sprint(stored) {
		t.Errorf("%s became %v", data, back)
	}
}

func TestTheExample(t *testing.T) {
	r := newRig(t)
	t.Setenv("AWS_REGION", r.aws.Name)
	must(os.CopyFS(r.dir, os.DirFS("../../examples/asg")))
	options := r.options()
	options.Vars = []string{"template=web"}
	for _, want := range []string{"192.0.2.1\n192.0.2.2\n", "192.0.2.3\n192.0.2.4\n"} {
		if _, err := agent.Apply(t.Context(), options); err != nil {
			t.Fatal(err, r.log())
		}
		backends, err := os.ReadFile(filepath.Join(r.dir, "out/backends"))
		must(err)
		r.equal("backends", string(backends), want)
		r.aws.Templates["web"].Latest++
	}
}

func TestInstanceTypesKeepTheirWeights(t *testing.T) {
	const mixed = `mixed_instances_policy { instance_types = ["m5.large", "m5.xlarge"] }`
	r := parallelRig(t)
	r.declare(sized(0, 0, 0), version("1"), mixed).apply()
	weighted := []simulator.Override{{InstanceType: "m5.large", WeightedCapacity: "1"}, {InstanceType: "m5.xlarge", WeightedCapacity: "2"}}
	r.web().MixedInstancesPolicy.Overrides = weighted
	r.declare(version("2"), mixed).apply()
	r.equal("overrides", r.web().MixedInstancesPolicy.Overrides, weighted)
}
