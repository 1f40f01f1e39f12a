package scale

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const proposals = "etcd_server_proposals_committed_total"

var columns = []struct {
	title, metric string
	unit          float64
	decimals      int
	// level is shown as it stands at the end of a phase, and the rest by how it grew.
	level bool
}{
	{title: "CPU, s", metric: "process_cpu_seconds_total", unit: 1, decimals: 1},
	{title: "Memory, MB", metric: "process_resident_memory_bytes", unit: 1e6, level: true},
	{title: "Database, MB", metric: "etcd_mvcc_db_total_size_in_bytes", unit: 1e6, decimals: 1, level: true},
	{title: "Requests", metric: "grpc_server_started_total", unit: 1},
	{title: "Proposals", metric: proposals, unit: 1},
	{title: "Watch events", metric: "etcd_debugging_mvcc_events_total", unit: 1},
	{title: "Sent, MB", metric: "etcd_network_client_grpc_sent_bytes_total", unit: 1e6, decimals: 2},
}

// meter prints the store's load in each phase, as a table in Markdown.
type meter struct {
	t     *testing.T
	store *store
	last  reading
}

func newMeter(t *testing.T, s *store) *meter {
	titles := []string{"Phase", "Time, s"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	printRow(titles)
	fmt.Println(strings.Repeat("| --- ", len(titles)) + "|")
	return &meter{t: t, store: s, last: s.read()}
}

// measure runs a phase, and returns how much each metric has grown.
func (m *meter) measure(name string, phase func()) reading {
	began, process := time.Now(), m.store.process
	phase()
	cells, now, growth := []string{name, fmt.Sprintf("%.1f", time.Since(began).Seconds())}, m.store.read(), reading{}
	if m.store.process != process { // its counters have started again, but for the index of its log
		m.last = reading{proposals: m.last[proposals]}
	}
	for _, c := range columns {
		value, found := now[c.metric]
		if !found {
			m.t.Fatalf("the server has no metric %s", c.metric)
		}
		growth[c.metric] = value - m.last[c.metric]
		if !c.level {
			value = growth[c.metric]
		}
		cells = append(cells, fmt.Sprintf("%.*f", c.decimals, value/c.unit))
	}
	printRow(cells)
	m.last = now
	return growth
}

func printRow(cells []string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
