package puppetnode

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/puppettest"
)

func TestThreeAgentsWithPuppet(t *testing.T) {
	s := fleetOf(t)
	for host, check := range map[string]string{"good": "true", "flaky": "test $(wc -l <runs) -gt 1", "broken": "echo no disk; false"} {
		p := puppettest.New(t)
		p.Write("conf/check", "echo >>runs; "+check)
		s.Sh(fmt.Sprintf("ln -s %s %s", p.Path("conf"), host))
		s.join(host, p.Program)
	}
	s.Write(`resource "puppet_node" "it" {
	  hosts        = ["good", "flaky", "broken"]
	  manifest     = "exec { 'check': command => '/bin/sh check', cwd => $settings::confdir }"
	  retries      = 1
	  max_failures = 1
	}
	resource "value" "ready" { value = join(",", puppet_node.it.ready) }`)
	s.Apply(changed, `changed value.ready .*flaky,good`,
		`warning puppet_node.it .* 1 of 3 hosts.* / broken: error: 1 resource failed: Exec\[check\] / .*returned 1`)
	s.expectRuns("good=1 flaky=2 broken=2")
	s.awaitSteps("good deploying", "flaky error", "flaky ready 0 1 changed")
	s.awaitCleanStore()
}

func TestSensitiveManifest(t *testing.T) {
	s := fleetOf(t)
	s.join("a", puppettest.New(t).Program)
	s.Write(`resource "puppet_node" "it" {
	  hosts    = ["a"]
	  manifest = sensitive("\nexec { '/bin/false hunter2': }")
	  retries  = 0
	}`)
	s.Apply(failed + `.* / a: error: the run failed: Exec\[\(sensitive\)\] / +what Puppet said is left out`)
	if said := s.Events() + s.told(); strings.Contains(said, "hunter2") {
		t.Errorf("the secret is in:\n%s", said)
	}
	err := s.server.Lacks("hunter2")
	if err != nil {
		t.Error(err)
	}
}

func TestExample(t *testing.T) {
	s := alone(t)
	s.use(puppettest.New(t).Program)
	if err := os.CopyFS(s.Path+"/example", os.DirFS("../../examples/puppet-node")); err != nil {
		t.Fatal(err)
	}
	s.Path += "/example"
	s.Sh("rm -rf out")
	s.Apply("changed puppet_node.db", "changed puppet_node.web")
	s.Apply()
	s.Sh(`grep -qx "The db tier runs Linux." out/db; grep -qx "The web tier runs Linux." out/web`)
}
