package asg

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/asg/internal/simulator"
)

var (
	throttled = simulator.Fault{Code: "Throttling", Message: "Rate exceeded", Status: http.StatusBadRequest}
	denied    = simulator.Fault{Code: "AccessDenied", Message: "User is not authorized", Status: http.StatusForbidden}
	faults    = []simulator.Fault{
		throttled, {LoseReply: true}, {Drop: true},
		{Code: "ResourceContention", Status: http.StatusInternalServerError},
		{Code: "ScalingActivityInProgress", Status: http.StatusBadRequest},
		{Code: "ValidationError", Message: "Invalid IAM Instance Profile name", Status: http.StatusBadRequest},
	}
)

// firstOfEach fails the first try of every distinct call.
func firstOfEach(fault simulator.Fault) func(simulator.Call) simulator.Fault {
	seen := map[string]bool{}
	return func(c simulator.Call) simulator.Fault {
		if seen[c.Form.Encode()] {
			return simulator.Fault{}
		}
		seen[c.Form.Encode()] = true
		return fault
	}
}

// live takes a group through its whole life.
func (r *rig) live() {
	r.Helper()
	r.declare(oneWay).apply()
	r.declare(otherWay).apply()
	r.declare(sized(1, 3, 3), version("1"), balanced, "rolling_replace {}").apply()
	r.web().Fewest = 3
	r.declare(version("2"), inTwos).apply()
	r.expectUnharmed("1..3=3 [2 2 2]")
	r.declare("decrement_desired_capacity = true", "detach_instances = "+list(r.ids()[:1])).apply()
	r.equal("after a detach", r.shape(), "1..3=2 [2 2]")
	r.do(agent.Revert)
	r.equal("after a revert", r.shape(), "absent")
}

func TestEveryCallSurvivesEveryPassingFault(t *testing.T) {
	for _, fault := range faults {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			r := parallelRig(t)
			r.intercept(firstOfEach(fault))
			r.live()
		})
	}
}

func TestRandomFaultsAndStaleReads(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := parallelRig(t), rand.New(rand.NewPCG(seed, 0))
			r.aws.Seed(seed)
			r.aws.Delay, r.aws.Stale = random.IntN(8), random.IntN(10)
			r.intercept(func(simulator.Call) simulator.Fault {
				if random.IntN(5) > 0 {
					return simulator.Fault{}
				}
				return faults[random.IntN(len(faults))]
			})
			r.live()
		})
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	for want, arguments := range map[string]string{
		"5 is above max_size, which is 2":        "min_size = 5; max_size = 2",
		"min_size would be 5, above":             "min_size = 5",
		"desired_capacity would be 9":            "desired_capacity = 9",
		"it must be from 0":                      "min_size = -1",
		`no launch template "wbe"`:               `launch_template { name = "wbe" }`,
		`no launch template "lt-0"`:              `launch_template { id = "lt-0" }`,
		"has no version 3: its latest is 2":      version("3"),
		`version must be a number`:               version("latest"),
		"either a name or an id":                 "launch_template {}",
		`no launch configuration "old"`:          `launch_configuration = "old"`,
		"no load balancer back":                  `max_size = 5; load_balancers = ["back"]`,
		"no target group " + blue + "0":          `max_size = 5; target_group_arns = ["` + blue + `0"]`,
		`"blue" is not an ARN`:                   `target_group_arns = ["blue"]`,
		"process Launch is suspended":            body(version("2"), inTwos, `suspended_processes = ["Launch"]`),
		"process AddToLoadBalancer is suspended": body(version("2"), inTwos, `suspended_processes = ["AddToLoadBalancer"]`),
		`"launch" is not one of Launch`:          `suspended_processes = ["launch"]`,
		`"tend:roll" is reserved`:                `tags = { "tend:roll" = "" }`,
		"at least 24h":                           `max_instance_lifetime = "1h"`,
		"whole seconds":                          `default_cooldown = "1.5s"`,
		"batch_size must be from 1":              "rolling_replace { batch_size = 0 }",
		"it needs a launch_template":             "mixed_instances_policy {}",
		"it needs a notification_topic":          `notification_types = ["autoscaling:EC2_INSTANCE_LAUNCH"]`,
		"give only one of the two":               `subnets = ["subnet-a"]; availability_zones = ["a"]`,
		`"subnets": it cannot be empty`:          "subnets = []",
	} {
		t.Run(want, func(t *testing.T) {
			r := serving(t).declare(arguments)
			r.fails(agent.Plan, want)
			r.fails(agent.Apply, want)
			r.equal("writes", r.writes(), "[]")
		})
	}
}

func TestWhatAWSRefuses(t *testing.T) {
	t.Run("a group that cannot be created", func(t *testing.T) {
		r := parallelRig(t)
		r.declare("min_size = 1").fails(agent.Plan, `there is no group "web"`, "creating it takes")
		r.declare(sized(1, 1, 1), version("1"), `subnets = ["sbunet-a"]`).fails(agent.Apply, "AWS refused CreateAutoScalingGroup: The subnet ID 'sbunet-a' does not exist")
	})
	t.Run("access", func(t *testing.T) {
		r := serving(t).declare(version("2"), inTwos)
		for _, action := range []string{"DescribeAutoScalingGroups", "DescribeLaunchTemplates", "DescribeTargetHealth", "UpdateAutoScalingGroup"} {
			r.intercept(func(c simulator.Call) simulator.Fault {
				return map[bool]simulator.Fault{true: denied}[strings.HasSuffix(c.Action, action)]
			})
			r.fails(agent.Apply, "access denied to "+action+": User is not authorized")
			r.equal("tries", len(r.calls(action)), 1)
			r.equal("version", r.web().LaunchTemplate.Version, "1")
		}
	})
	t.Run("for ever", func(t *testing.T) {
		r := serving(t)
		r.intercept(func(simulator.Call) simulator.Fault { return throttled })
		r.fails(agent.Plan, "Rate exceeded")
	})
	t.Run("to do what it says it did", func(t *testing.T) {
		r := serving(t)
		r.timing.lag = 20 * time.Millisecond
		r.intercept(func(simulator.Call) simulator.Fault {
			r.web().DefaultCooldown = 300
			return simulator.Fault{}
		})
		r.declare(`default_cooldown = "1m"`).do(agent.Apply)
		r.contains(r.log(), "AWS still shows a difference in default_cooldown")
	})
	t.Run("to surge by weights", func(t *testing.T) {
		r := serving(t)
		r.web().Instances[0].WeightedCapacity = "2"
		r.declare(version("2"), inTwos).fails(agent.Plan, "have weights")
	})
	t.Run("a record that someone has edited", func(t *testing.T) {
		r := serving(t)
		r.web().Tags = []simulator.Tag{{Key: rollTag, Value: "min=3 max=1"}}
		r.fails(agent.Apply, "set the sizes by hand")
		r.equal("writes", r.writes(), "[]")
	})
}

func TestConfiguration(t *testing.T) {
	t.Run("no region", func(t *testing.T) {
		r := newRig(t)
		r.write("main.hcl", `resource "asg" "web" { name = "web" }`)
		r.fails(agent.Plan, "there is no AWS region")
	})
	t.Run("no credentials", func(t *testing.T) {
		// Half a pair is none. With the metadata service disabled, the SDK asks nobody.
		t.Setenv("AWS_SECRET_ACCESS_KEY", "")
		r := newRig(t).declare()
		r.fails(agent.Plan, "there are no AWS credentials")
		r.equal("calls", r.calls(""), "[]")
	})
	t.Run("keys that are replaced under an agent", func(t *testing.T) {
		r := newRig(t).declare(sized(0, 1, 0), version("1"))
		r.whileRunning(func() {
			t.Setenv("AWS_ACCESS_KEY_ID", "new")
			r.intercept(func(c simulator.Call) simulator.Fault {
				return map[bool]simulator.Fault{true: {Code: "ExpiredToken", Status: http.StatusForbidden}}[c.Key != "new"]
			})
			r.aws.Do(func() { r.web().MaxSize = 9 })
			r.eventually("the drift is repaired", func() bool { return r.shape() == "0..1=0 []" })
		})
		r.contains(r.log(), "AWS does not accept the credentials")
	})
	t.Run("a profile, a role, and EC2's own endpoint", func(t *testing.T) {
		r := newRig(t)
		r.write("config", "[profile ops]\naws_access_key_id = OPS\naws_secret_access_key = dummy\n")
		t.Setenv("AWS_CONFIG_FILE", filepath.Join(r.dir, "config"))
		r.declare(`profile = "dev"`).fails(agent.Plan, "profile", "dev")
		r.declare(sized(0, 0, 0), version("1"), `profile = "ops"; assume_role = "arn:aws:iam::123456789012:role/deploy"`).do(agent.Apply)
		signers := set(each(r.aws.Calls, func(c simulator.Call) string { return strings.Split(c.Action, ":")[0] + "=" + c.Key }))
		r.equal("signers", signers, "[autoscaling=ASSUMED ec2=ASSUMED sts=OPS]")

		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		t.Setenv("AWS_ENDPOINT_URL_EC2", other.URL)
		r.declare(version("2")).fails(agent.Plan, "DescribeLaunchTemplates: 404 Not Found")
	})
}
