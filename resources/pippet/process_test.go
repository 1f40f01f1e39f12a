package pippet

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/internal/puppettest"
)

// addProbe adds a module with a noisy type, which logs the size of each prefetch.
func (h *host) addProbe() {
	h.write("code/modules/probe/lib/puppet/type/probe.rb", `Puppet::Type.newtype(:probe) do
		ensurable
		newparam(:name)
	end`)
	h.write("code/modules/probe/lib/puppet/provider/probe/plain.rb", `Puppet::Type.type(:probe).provide(:plain) do
		def self.prefetch(all) = File.write('DIR/batches', "#{all.size}\n", mode: 'a')
		def exists?
			puts '{"id":0,"done":true,"error":"noise"}'
			File.exist?("DIR/probe-#{resource[:name]}")
		end
		def create
			raise "no good: \xff" if resource[:name] == '3'
			File.write("DIR/probe-#{resource[:name]}", 'made')
		end
	end`)
}

func TestReadyRequestsShareABatch(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.options.Parallelism = 2
	h.program(block("p", "probe", "${count.index}", `{ ensure = "present" }`, "count = 40"))
	h.check(h.do(agent.Plan).Failed == 40, "the type is known too soon")

	h.addProbe()
	summary := h.do(agent.Apply)
	h.check(summary.Changed == 39 && summary.Failed == 1, "got %+v", summary)
	h.expect("failed pippet.p[3]", "no good")
	h.check(len(h.Starts()) == 2, "a new module needs one restart, not %v", h.Starts())
	sizes := h.Pids("batches")
	h.check(len(sizes) > 1 && sizes[0] == 40 && slices.Max(sizes[1:]) > 2, "the batches were %v", sizes)
}

func TestHangAndDeathFailOnlyTheCulprit(t *testing.T) {
	h := newHost(t)
	const hang = `{ command = "(sleep 600 & echo $! >>DIR/pids); echo $$ >>DIR/pids; sleep 600", provider = "shell" }`
	h.program(
		block("hang", "exec", "hang", hang, `lifecycle { timeout = "6s" }`),
		block("die", "exec", "die", `{ command = "echo x >>DIR/died; kill -9 $(tail -1 DIR/starts)", provider = "shell" }`),
		// They wait behind the other two for longer than their own timeout.
		block("rest", "exec", "echo ${count.index} >>"+h.Path("rest"), `{ provider = "shell" }`, "count = 5", `lifecycle { timeout = "5s" }`),
	)
	summary := h.do(agent.Apply)
	h.expect("failed pippet.hang", "timed out after")
	h.expect("failed pippet.die", "killed by signal 9")
	h.check(summary.Changed == 5 && len(h.Pids("rest")) == 5, "the rest ran as %v", h.Pids("rest"))
	h.holds("died", "x\n")
	pids := append(h.Pids("pids"), h.Starts()...)
	h.check(len(h.Pids("pids")) == 2 && !slices.ContainsFunc(pids, puppettest.Alive), "one of %v is left", pids)
}

func TestAgentWatchesAndKeepsPuppetOnlyAsNeeded(t *testing.T) {
	h := newHost(t)
	h.NeedTypes("file_line")
	const other = "resource \"file\" \"other\" {\npath = \"DIR/other\"\n}"
	h.write("lines", "")
	h.write("inputs/a", "1")
	h.program(other,
		block("file", "file", h.Path("a"), `{ content = "a" }`),
		block("line", "file_line", "line", `{ path = "DIR/lines", line = "x" }`),
		block("copy", "exec", "/bin/cp "+h.Path("inputs/a")+" "+h.Path("copy"), `{ unless = "/usr/bin/cmp DIR/inputs/a DIR/copy" }`, `watch_paths = ["../inputs"]`),
	)
	stop := h.startAgent()
	h.Await("it converges", func() bool { return h.saw("converged") })
	h.write("lines", "y\n")
	h.awaitFile("lines", "y\nx\n")
	h.write("inputs/a", "2")
	h.awaitFile("copy", "2")

	h.check(len(h.Starts()) == 1 && syscall.Kill(h.Starts()[0], syscall.SIGKILL) == nil, "Puppet was started as %v", h.Starts())
	h.write("a", "drift")
	h.awaitFile("a", "a")

	h.program(other)
	h.Await("Puppet ends with the last pippet", func() bool { return !slices.ContainsFunc(h.Starts(), puppettest.Alive) })

	h.program(other, block("hang", "exec", "hang", `{ command = "echo $$ >DIR/pids; sleep 600", provider = "shell" }`))
	h.Await("the command runs", func() bool { return h.Pids("pids") != nil })
	stop()
	pids := append(h.Pids("pids"), h.Starts()...)
	h.check(!slices.ContainsFunc(pids, puppettest.Alive), "one of %v has outlived the agent", pids)
}

// It runs itself again as the tend that is killed.
func TestKilledTendsCommandIsFinishedAndWaitedFor(t *testing.T) {
	const inside = "PIPPET_TEST_TO_BE_KILLED"
	dir := os.Getenv(inside)
	if dir != "" {
		_, err := agent.Apply(t.Context(), agent.Options{Path: dir + "/program", StateDir: dir + "/tend", Kinds: kindsOf(dir + "/bin/puppet"), Emit: func(event.Event) {}})
		t.Fatal("it was not killed:", err)
	}
	h := newHost(t)
	h.write("slow.sh", "cd DIR; echo begin >>log; until [ -e go ] || [ ! -e log ]; do echo working; sleep 0.02; done; echo end >>log")
	h.program(block("slow", "exec", "/bin/sh "+h.Path("slow.sh"), "{}"))
	first := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	first.Env = append(os.Environ(), inside+"="+h.Dir)
	h.check(first.Start() == nil, "tend did not start")
	h.awaitFile("log", "begin\n")
	h.check(first.Process.Kill() == nil && first.Wait() != nil, "tend was not killed")

	h.options.Emit = func(e event.Event) {
		if strings.Contains(e.Message, "waiting for puppet") {
			h.holds("log", "begin\n")
			h.write("go", "")
		}
	}
	h.do(agent.Apply)
	h.holds("log", "begin\nend\nbegin\nend\n")
}

// It runs itself again over private copies of /etc and of dpkg's status.
func TestAccountsAndPackagesAreWatched(t *testing.T) {
	const inside = "PIPPET_TEST_IN_NAMESPACE"
	if os.Getenv(inside) == "" {
		t.Parallel()
		puppettest.New(t)
		if exec.Command("unshare", "--mount", "sh", "-ec", "command -v dpkg; command -v usermod; command -v mount").Run() != nil {
			t.Skip("it needs root, mount namespaces, dpkg and usermod")
		}
		const script = `cp -a /etc "$1"; mount --bind "$1/etc" /etc; mount -t tmpfs none /var/log
			mount -t tmpfs none /var/lib/dpkg; touch /var/lib/dpkg/status; exec "$0" -test.run "$2"`
		command := exec.Command("unshare", "--mount", "sh", "-ec", script, os.Args[0], t.TempDir(), t.Name())
		command.Env = append(os.Environ(), inside+"=1")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	h := newHost(t)
	h.program(
		block("user", "user", "pippet", `{ ensure = "present", gid = "pippets", shell = "/bin/sh" }`),
		block("group", "group", "pippets", `{ ensure = "present" }`),
		block("package", "package", "unwanted", `{ ensure = "absent", provider = "dpkg" }`, "lifecycle { noop = true }"),
	)
	h.startAgent()
	h.Await("it converges", func() bool { return h.saw("converged") })
	h.check(!h.saw("failed") && !h.saw("planned"), "it has not converged")

	status := fmt.Sprintf("printf %q >/var/lib/dpkg/status", "Package: unwanted\nStatus: install ok installed\nVersion: 1.0\nArchitecture: all\n")
	if output, err := exec.Command("sh", "-ec", status+"; usermod --shell /bin/false pippet").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, strings.TrimSpace(string(output)))
	}
	h.Await("the shell is repaired", func() bool { return h.saw("changed pippet.user", "[shell: /bin/false -> /bin/sh]") })
	h.Await("the package is noticed", func() bool { return h.saw("planned pippet.package", "[ensure: 1.0 -> absent]") })
}
