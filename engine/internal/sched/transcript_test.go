package sched

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite the transcripts with what the scheduler does")

// TestTranscripts plays each file in testdata. Indented lines are what the
// scheduler does about the event above them, with workers for every job.
//
//	agent                   be persistent; it comes first
//	work|join|gate NAME...  declare vertices, parents first; +OPTION[=VALUE] sets their Spec
//	edges A -> B ~> C => G  order, refresh and verify edges
//	remove NAME...          drop vertices and their edges
//	rewire                  hand over the graph
//	dirty CAUSE NAME...
//	permit NAME...          ask to change; a refusal ends the job
//	finish OUTCOME NAME...  a job that was permitted has changed; +publishes, +stalled
//	change NAME...          permit and finish converged
//	published NAME...
//	wait DURATION
//	stop
//	crash                   start again with only the saved debts
func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := []byte(play(t, string(want)))
			if *update {
				if err := os.WriteFile(path, got, 0o644); err != nil {
					t.Fatal(err)
				}
			} else if difference := diff.Diff("want", want, "got", got); difference != nil {
				t.Errorf("%s", difference)
			}
		})
	}
}

type player struct {
	*rig
	t         *testing.T
	declared  []*Vertex
	edges     [][3]string
	jobs      map[string]Job
	permitted map[string]bool
}

func play(t *testing.T, script string) string {
	p := &player{rig: newRig(false), t: t, jobs: map[string]Job{}, permitted: map[string]bool{}}
	var out strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" && !p.declare(words[0], words[1:]) {
			p.event(words[0], words[1:])
			p.work()
		}
		for _, entry := range p.log {
			out.WriteString("    " + entry + "\n")
		}
		p.log = nil
	}
	return out.String()
}

func (p *player) declare(verb string, args []string) bool {
	switch verb {
	case "agent":
		p.rig = newRig(true)
	case "work", "join", "gate":
		spec := Spec{Role: Role(p.lookUp([]string{"work", "join", "gate"}, verb)), RetryDelay: time.Second}
		for _, option := range args {
			p.setOption(&spec, option)
		}
		for _, name := range names(args) {
			v := p.newVertex(name, spec)
			if spec.Key == "" {
				v.Spec.Key = name
			}
			p.declared = append(p.declared, v)
		}
	case "edges":
		for ; len(args) >= 3; args = args[2:] {
			p.edges = append(p.edges, [3]string(args))
		}
	case "remove":
		p.declared = slices.DeleteFunc(p.declared, func(v *Vertex) bool { return slices.Contains(args, v.Name) })
		p.edges = slices.DeleteFunc(p.edges, func(e [3]string) bool { return slices.Contains(args, e[0]) || slices.Contains(args, e[2]) })
	default:
		return false
	}
	return true
}

func (p *player) setOption(spec *Spec, option string) {
	name, value, _ := strings.Cut(option, "=")
	switch name {
	case "+early":
		spec.Stage = Early
	case "+earliest":
		spec.Stage = Earliest
	case "+skip":
		spec.Skip = true
	case "+placeholder":
		spec.Placeholder = true
	case "+key":
		spec.Key = value
	case "+retries":
		spec.Retries, _ = strconv.Atoi(value)
	case "+slot":
		spec.Slots = append(spec.Slots, Slot{value, 1})
	case "+poll":
		spec.Poll = p.duration(value)
	case "+min_interval":
		spec.MinInterval = p.duration(value)
	}
}

func (p *player) event(verb string, args []string) {
	switch verb {
	case "rewire":
		p.rewire()
	case "crash":
		p.crash()
		clear(p.jobs)
		clear(p.permitted)
		for i, v := range p.declared {
			p.declared[i] = p.newVertex(v.Name, v.Spec)
		}
		p.rewire()
	case "stop":
		p.Stop()
	case "wait":
		until := p.now.Add(p.duration(args[0]))
		for v := p.nextTimer(); v != nil && !p.timers[v].After(until); v = p.nextTimer() {
			p.fire(v)
		}
		p.now = until
	case "dirty":
		for _, name := range args[1:] {
			p.Mark(p.vertex(name), 1<<p.lookUp(causeNames, args[0]), p.now)
		}
		p.Settle()
	case "finish":
		for _, name := range names(args[1:]) {
			p.finish(name, Outcome(p.lookUp(outcomeNames, args[0])), args...)
		}
	case "published":
		for _, name := range args {
			p.Published(p.vertex(name))
		}
	case "permit", "change":
		for _, name := range args {
			if p.permit(name) && verb == "change" {
				p.finish(name, Converged)
			}
		}
	default:
		p.t.Fatalf("there is no event %q", verb)
	}
}

func (p *player) rewire() {
	var edges []Edge
	for _, e := range p.edges {
		edges = append(edges, Edge{p.vertex(e[0]), p.vertex(e[2]), EdgeType(p.lookUp([]string{"->", "~>", "=>"}, e[1]))})
	}
	p.Rewire(slices.Clone(p.declared), edges)
}

func (p *player) permit(name string) bool {
	granted := p.Permit(p.job(name), p.now)
	p.obey()
	p.permitted[name] = granted
	if !granted {
		p.logf("%s must wait", name)
		p.finish(name, Deferred)
	}
	return granted
}

func (p *player) finish(name string, outcome Outcome, options ...string) {
	changed := p.permitted[name] || outcome == WouldChange
	final := p.Finish(p.job(name), Result{Outcome: outcome, Changed: changed, Touched: p.permitted[name],
		Publishes: slices.Contains(options, "+publishes"), Stalled: slices.Contains(options, "+stalled")}, p.now)
	delete(p.jobs, name)
	delete(p.permitted, name)
	if !final {
		p.logf("%s will be tried again", name)
	}
	p.obey()
}

func (p *player) work() {
	p.obey()
	for job, ok := p.start(Quick, true); ok; job, ok = p.start(Quick, true) {
		p.jobs[job.Vertex.Name] = job
		p.obey()
	}
	if summary := p.Summary(); p.Idle() && summary == (Summary{}) {
		p.logf("idle")
	} else if p.Idle() {
		p.logf("idle: %d failed, %d blocked", summary.Failed, summary.Blocked)
	}
	if err := recount(p.Scheduler); err != nil {
		p.t.Error(err)
	}
}

func (p *player) vertex(name string) *Vertex {
	at := slices.IndexFunc(p.declared, func(v *Vertex) bool { return v.Name == name })
	if at < 0 {
		p.t.Fatalf("there is no vertex %q", name)
	}
	return p.declared[at]
}

func (p *player) job(name string) Job {
	job, ok := p.jobs[name]
	if !ok {
		p.t.Fatalf("%s is not running", name)
	}
	return job
}

func (p *player) lookUp(list []string, word string) int {
	at := slices.Index(list, word)
	if at < 0 {
		p.t.Fatalf("%q is none of %q", word, list)
	}
	return at
}

func (p *player) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return d
}

func names(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg[0] == '+' })
}
