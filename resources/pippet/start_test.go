package pippet

import (
	"os"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/puppetcmd"
	"github.com/tend/tend/resources/internal/puppettest"
	"github.com/tend/tend/resources/internal/sandbox"
)

func TestNoPuppet(t *testing.T) {
	_, err := os.Stat(puppetcmd.OfficialDir)
	if err == nil {
		t.Skip("it needs a machine without", puppetcmd.OfficialDir)
	}
	t.Setenv("PATH", t.TempDir())
	conformance.Operate(t, Kinds).Write(block("a", "notify", "a", "{}")).Apply("failed pippet.a .*cannot run puppet: not found in PATH")
}

func TestOfficialPuppetIsFoundOffThePath(t *testing.T) {
	t.Parallel()
	sandbox.Run(t, sandbox.Host{Needs: []string{"puppet"}}, func() {
		p := puppettest.New(t)
		p.Write("conf/preload.rb", p.Read("conf/preload.rb")+"ENV['PATH'] = '/usr/bin:/bin'\n")
		o := conformance.Operate(t, Kinds)
		o.Sh("mkdir -p " + puppetcmd.OfficialDir + "; ln -sf " + p.Program + " " + puppetcmd.OfficialDir + "; ln -s $(command -v unshare) .")
		err := os.Setenv("PATH", o.Path) // this process is the test's alone
		if err != nil {
			t.Fatal(err)
		}
		o.Write(block("a", "file", p.Path("a"), `{ content = "a" }`)).Apply("changed pippet.a")
	})
}

func TestFailureToStartQuotesPuppet(t *testing.T) {
	h := newHost(t)
	h.program(block("a", "notify", "a", "{}"))
	h.Write("conf/preload.rb", h.Read("conf/preload.rb")+"ARGV[0] = 'lost'\n")
	h.do(agent.Apply)
	h.expect("failed pippet.a", "starting Puppet", "Unknown Puppet subcommand 'lost'")
}

// The receiver is loaded from a libdir of its own, which must not hide Puppet's.
func TestSyncedPluginsAreFound(t *testing.T) {
	h := newHost(t)
	h.write("var/lib/puppet/type/synced.rb", "Puppet::Type.newtype(:synced) { newparam(:name) }")
	h.write("var/lib/facter/rack.rb", "Facter.add(:rack) { setcode { 'r1' } }")
	h.write("code/modules/site/manifests/init.pp", `class site { file { 'DIR/rack': content => $facts['rack'] } }`)
	h.program(block("type", "synced", "a", "{}"), block("class", "class", "site", "{}"))
	h.check(h.do(agent.Apply).Failed == 0, "it failed")
	h.holds("rack", "r1")
}

// The official packages of Puppet 7 bring this Ruby.
func TestOnRuby27(t *testing.T) {
	h := newHost(t)
	h.UseRuby("ruby2.7")
	h.write("code/modules/site/manifests/init.pp", `class site(Sensitive[String] $key) {
		file { 'DIR/class': content => "${key.unwrap} ${facts['ruby']['version'][0, 3]}" } }`)
	h.program(
		block("class", "class", "site", `{ key = sensitive("hunter2") }`),
		block("file", "file", h.Path("a"), `{ content = sensitive("hunter3") }`),
		block("refresh", "exec", "echo x >"+h.Path("x"), `{ provider = "shell", refreshonly = true }`, "refresh_on = [pippet.file]"),
		block("bad", "exec", "e", `{ command = "echo ${sensitive("hunter4")}; false", provider = "shell" }`),
	)
	h.do(agent.Apply)
	h.expect("failed pippet.bad", "returned 1")
	h.check(!h.saw("", "hunter"), "a secret is shown")
	for name, want := range map[string]string{"class": "hunter2 2.7", "a": "hunter3", "x": "x\n"} {
		h.holds(name, want)
	}
}
