package monitor

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/ui/terminal"
)

// engineTimeout is how long the engine may take to answer before it counts as stuck.
const engineTimeout = 10 * time.Second

// Metrics serves /metrics, /healthz and /readyz. They name programs, but no resource.
func Metrics(programs *status.Set, version string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{programs, version}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := routesFor(registry)
	routes.Handle("GET /healthz", check(func() string {
		probe(programs)
		return ""
	}))
	routes.Handle("GET /readyz", check(func() string { return unreadinessOf(programs) }))
	return http.TimeoutHandler(routes, engineTimeout, "the engine does not answer\n")
}

// StoreMetrics serves /metrics with those of the etcd in this process, which name no key.
func StoreMetrics() http.Handler { return routesFor(prometheus.DefaultGatherer) }

func routesFor(metrics prometheus.Gatherer) *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4}))
	return routes
}

// check fails with the problem, if there is one.
func check(find func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if problem := find(); problem != "" {
			http.Error(w, terminal.Text(problem), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // the reader has gone
	}
}

// probe does not return while an engine is stuck.
func probe(programs *status.Set) {
	for _, p := range programs.Programs() {
		p.Status(false)
	}
}

func unreadinessOf(programs *status.Set) string {
	for _, p := range programs.Programs() {
		if problem := unreadiness(p.Status(false)); problem != "" {
			return p.Name + ": " + problem
		}
	}
	if !programs.IsComplete() {
		return "the agent is starting, or has yet to reach its store"
	}
	return ""
}

func unreadiness(s status.Status) string {
	if s.Errors != nil {
		return "the program cannot be loaded"
	}
	if s.GraphVersion == 0 {
		return "the program is being loaded"
	}
	for _, state := range []engine.State{engine.StateFailed, engine.StateBlocked, engine.StateWaiting, engine.StateChanging} {
		if n := s.Counts[state]; n > 0 {
			return fmt.Sprintf("%d %s", n, state)
		}
	}
	return ""
}

// collector works out everything when it is asked, so that the engine pays for nothing.
type collector struct {
	programs *status.Set
	version  string
}

// Describe names nothing, since what there is depends on the programs.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("tend_"+name, help, nil, labels), kind, value)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	send(gauge, "build_info", "Always 1.", 1, prometheus.Labels{"version": terminal.Text(c.version)})
	for _, p := range c.programs.Programs() {
		name, now := terminal.Text(p.Name), p.Status(false)
		for _, state := range status.States() {
			send(gauge, "resources", "Resources and data sources in each state.", float64(now.Counts[state]), prometheus.Labels{"program": name, "state": string(state)})
		}
		program := prometheus.Labels{"program": name}
		send(gauge, "load_errors", "Errors in the last edit or revision, which is not loaded.", float64(len(now.Errors)), program)
		send(gauge, "holds", "Holds in force.", float64(len(now.Holds)), program)
		for _, n := range p.Counters() {
			labels := prometheus.Labels{"program": name, "event": string(n.Event), "cause": n.Cause}
			send(counter, "events_total", "Events, by why the resource ran.", float64(n.Count), labels)
			if n.Took > 0 {
				send(counter, "event_seconds_total", "Time taken by the runs that ended in those events.", n.Took.Seconds(), labels)
			}
		}
	}
}
