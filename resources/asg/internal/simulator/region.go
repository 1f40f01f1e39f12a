package simulator

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// Region is a world of its own. While a client may be calling, use it only within [Region.Do].
type Region struct {
	Name           string
	Groups         map[string]*Group
	Templates      map[string]*Template
	Configurations []string
	// Balancers has classic ones by name, and target groups by ARN.
	Balancers map[string]*Balancer
	Calls     []Call

	// Delay is how many ticks each stage of an instance takes.
	Delay int
	// Stale is how many ticks old a read of groups may be, and how late EC2 learns of an instance.
	Stale int
	// PageSize, if set, makes pages shorter than asked for.
	PageSize int
	// Latency is how long a reply takes.
	Latency time.Duration
	// Intercept, if set, decides what goes wrong with a call. It runs as if within Do.
	Intercept func(Call) Fault

	mu       sync.Mutex
	tick     int
	random   *rand.Rand
	machines []*Instance
	// history has the groups as they were described in the last ticks.
	history []map[string]string
}

// Template is a launch template.
type Template struct {
	ID      string `xml:"launchTemplateId"`
	Name    string `xml:"launchTemplateName"`
	Default int    `xml:"defaultVersionNumber"`
	Latest  int    `xml:"latestVersionNumber"`
	// Unlaunchable gives the reason why a version cannot be launched.
	Unlaunchable map[string]string `xml:"-"`
}

// Balancer is a classic load balancer or a target group.
type Balancer struct {
	// Rejects, if set, picks the instances that fail its health check.
	Rejects func(*Instance) bool
	// Unused is a target group that no listener sends to, and LacksZone a zone that its balancer is not in.
	Unused    bool
	LacksZone string

	targets map[string]*target
}

type target struct {
	*Instance
	draining bool
	since    int
}

func newRegion(name string) *Region {
	return &Region{
		Name: name, Groups: map[string]*Group{}, Templates: map[string]*Template{}, Balancers: map[string]*Balancer{},
		random: rand.New(rand.NewPCG(1, 1)),
	}
}

// Seed picks which reads are stale.
func (r *Region) Seed(seed uint64) { r.random = rand.New(rand.NewPCG(seed, 1)) }

// Do runs work between two calls.
func (r *Region) Do(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

// AddTemplate adds a template whose default version is 1.
func (r *Region) AddTemplate(name string, latest int) {
	r.Templates[name] = &Template{ID: "lt-" + name, Name: name, Default: 1, Latest: latest, Unlaunchable: map[string]string{}}
}

// AddBalancer adds a classic load balancer, or for an ARN a target group.
func (r *Region) AddBalancer(name string) {
	r.Balancers[name] = &Balancer{targets: map[string]*target{}}
}

// Settle lets enough time pass for whatever is under way.
func (r *Region) Settle() {
	for range 5*r.Delay + r.Stale + 5 {
		r.advance()
	}
}

func (r *Region) serve(call Call) (result string, fault Fault) {
	var latency time.Duration
	r.Do(func() {
		r.Calls, latency = append(r.Calls, call), r.Latency
		if r.Intercept != nil {
			fault = r.Intercept(call)
		}
		if fault.Code == "" && !fault.Drop {
			var refusal Fault
			result, refusal = r.dispatch(call)
			refusal.LoseReply = fault.LoseReply
			fault = refusal
		}
		r.advance()
	})
	time.Sleep(latency)
	return result, fault
}

func (r *Region) dispatch(call Call) (string, Fault) {
	f := form{call.Form}
	service, action, _ := strings.Cut(call.Action, ":")
	switch service {
	case "autoscaling":
		return r.autoScaling(action, f)
	case "elasticloadbalancing":
		return r.loadBalancing(action, f)
	case "ec2":
		return r.ec2(action, f)
	}
	keys := element("AccessKeyId", "ASSUMED") + element("SecretAccessKey", "dummy") + element("SessionToken", "dummy")
	return wrap("Credentials", keys+element("Expiration", time.Now().Add(time.Hour).UTC())), Fault{}
}

func (r *Region) advance() {
	r.tick++
	for _, name := range slices.Sorted(maps.Keys(r.Groups)) {
		r.evolve(r.Groups[name])
	}
	for _, b := range r.Balancers {
		maps.DeleteFunc(b.targets, func(_ string, t *target) bool { return t.draining && r.passed(t.since) })
	}
	if r.Stale > 0 {
		described := map[string]string{}
		for name, g := range r.Groups {
			described[name] = element("member", g)
		}
		r.history = append(r.history[max(len(r.history)-r.Stale, 0):], described)
	}
}

func (r *Region) passed(since int) bool { return r.tick > since+r.Delay }
