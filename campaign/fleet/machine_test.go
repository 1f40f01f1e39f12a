package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tend/tend/campaign/fleet/history"
)

// machine is a network namespace, a directory, and the tend that runs in them.
type machine struct {
	*fleet
	name, address string
	arguments     []string
	process       *exec.Cmd // nil while it is down
	exited        chan struct{}
}

// The test has the first address, on the bridge, and so is never cut off.
const subnet = "10.77.0."

func (f *fleet) run(script string) {
	f.t.Helper()
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (f *fleet) addBridge() {
	f.run("ip link add fleet type bridge; ip address add " + subnet + "1/24 dev fleet; ip link set fleet up")
}

func (f *fleet) addMachine(name string) *machine {
	m := &machine{fleet: f, name: name, address: fmt.Sprint(subnet, 2+len(f.machines))}
	f.machines = append(f.machines, m)
	f.run(fmt.Sprintf(`mkdir %[3]s
		ip netns add %[1]s
		ip link add to-%[1]s up master fleet type veth peer name eth0 netns %[1]s
		ip netns exec %[1]s sh -ec 'ip link set lo up; ip address add %[2]s/24 dev eth0; ip link set eth0 up'`, name, m.address, m.path("")))
	return m
}

// partition parts the machines from all others.
func (f *fleet) partition(cut ...*machine) (heal func()) {
	return f.deafen(func(m *machine) []*machine {
		if slices.Contains(cut, m) {
			return without(f.machines, cut...)
		}
		return cut
	})
}

// split parts the machines from each other, and from nobody else.
func (f *fleet) split(apart ...*machine) (heal func()) {
	return f.deafen(func(m *machine) []*machine {
		if slices.Contains(apart, m) {
			return without(apart, m)
		}
		return nil
	})
}

// deafen drops packets as they arrive, so that their sender gets no error, as in a real network.
func (f *fleet) deafen(unheardBy func(*machine) []*machine) (heal func()) {
	const table = "table ip cut { chain input { type filter hook input priority 0; ip saddr { %s } drop; }; }"
	var script, undo strings.Builder
	for _, m := range f.machines {
		var addresses []string
		for _, other := range unheardBy(m) {
			addresses = append(addresses, other.address)
		}
		if addresses != nil {
			fmt.Fprintf(&script, "ip netns exec %s nft '"+table+"'\n", m, strings.Join(addresses, ", "))
			fmt.Fprintf(&undo, "ip netns exec %s nft delete table ip cut\n", m)
		}
	}
	f.run(script.String())
	return func() { f.run(undo.String()) }
}

func without(machines []*machine, others ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return slices.Contains(others, m) })
}

func (m *machine) String() string { return m.name }

func (m *machine) path(name string) string { return filepath.Join(m.root, m.name, name) }

// read returns a file of the machine's, or nothing.
func (m *machine) read(name string) string {
	content, _ := os.ReadFile(m.path(name))
	return string(content)
}

func (m *machine) start(more ...string) {
	m.t.Helper()
	arguments := append([]string{"netns", "exec", m.name, m.binary}, m.arguments...)
	process, exited := exec.Command("ip", append(arguments, more...)...), make(chan struct{})
	process.Env = []string{"PATH=" + m.path("") + ":/usr/bin:/bin", "HOME=" + m.path("")}
	events, log := m.appendTo(m.path("events")), m.appendTo(m.path("log"))
	process.Stdout, process.Stderr = events, log
	m.must(process.Start())
	m.must(events.Close())
	m.must(log.Close())
	m.process, m.exited = process, exited
	go func() {
		_ = process.Wait() // [machine.crashed] tells
		close(exited)
	}()
}

func (f *fleet) appendTo(path string) *os.File {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	f.must(err)
	return file
}

// crashed reports whether tend has ended though nobody killed it.
func (m *machine) crashed() bool {
	select {
	case <-m.exited:
		return m.process != nil
	default:
		return false
	}
}

func (m *machine) kill() (heal func()) {
	m.must(m.process.Process.Kill())
	<-m.exited
	m.process = nil
	actions := m.appendTo(filepath.Join(m.root, "deeds"))
	_, err := fmt.Fprintln(actions, m.name, history.Died, "-")
	m.must(err)
	m.must(actions.Close())
	return func() { m.start() }
}

func (m *machine) pause() (heal func()) {
	m.must(m.process.Process.Signal(syscall.SIGSTOP))
	return func() { m.must(m.process.Process.Signal(syscall.SIGCONT)) }
}

// events passes over a line that a kill has cut short.
func (m *machine) events() (events []history.Event) {
	for line := range bytes.Lines([]byte(m.read("events"))) {
		if event := (history.Event{Host: m.name}); json.Unmarshal(line, &event) == nil {
			events = append(events, event)
		}
	}
	return events
}
