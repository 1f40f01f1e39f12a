//go:build puppetserver

package puppetnode

import (
	"fmt"
	"testing"

	"github.com/tend/tend/resources/internal/puppettest"
)

func TestNodeAgainstPuppetserver(t *testing.T) {
	master, p := puppettest.StartServer(t), puppettest.OnLoopback(t)
	const site = "code/environments/staging/manifests/site.pp"
	master.Write(site, fmt.Sprintf("file { '%s': content => $environment }", p.Path("made")))
	s := fleetOf(t)
	s.join("a", p.Program)
	s.Write(fmt.Sprintf(`resource "puppet_node" "it" {
	  hosts       = ["a"]
	  server      = %q
	  environment = "staging"
	  retries     = 0
	  refresh_on  = [value.release]
	}`, puppettest.Server) + extras)
	s.Apply(changed, release)
	if p.Read("made") != "staging" {
		t.Fatalf("it holds %q", p.Read("made"))
	}
	s.Apply()

	master.Write(site, "fail('no such role')")
	p.Write("made", "drift")
	s.Vars = []string{"release=2"}
	s.Apply(failed+".* / a: error: .*no such role", release)
	if p.Read("made") != "drift" {
		t.Error("the cached catalog was applied")
	}
	s.awaitCleanStore()
}
