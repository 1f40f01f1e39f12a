// Package puppettest gives a test the installed Puppet with a configuration and
// state of its own, kept off the network and with Facter's cloud probes off.
package puppettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Puppet is one private set-up.
type Puppet struct {
	// Dir holds it all: conf, code, var, state, ssl and bin.
	Dir string
	// Program is a script named puppet that becomes the real one.
	Program string

	t       *testing.T
	isolate string
}

const settings = `[main]
certname = node.test
server = 127.0.0.1
serverport = 1
codedir = DIR/code
vardir = DIR/var
statedir = DIR/state
ssldir = DIR/ssl
logdir = DIR/log
rundir = DIR/run
publicdir = DIR/public
manage_internal_file_permissions = false
`

const blocklist = `facts : { blocklist : [ "EC2", "GCE", "az_metadata", "cloud" ] }`

// preload moves facter.conf, which Facter as a library reads from one fixed path.
const preload = `module Facter
  class ConfigReader
    singleton_class.prepend(Module.new { define_method(:default_path) { File.join(__dir__, 'facter.conf') } })
  end
end
`

// wrapper clears Ruby's variables, as that of the official packages does.
const wrapper = `#!/bin/sh
unset GEM_HOME GEM_PATH RUBYLIB RUBYOPT
echo $$ >>'%[1]s/starts'
export HOME='%[1]s' RUBYOPT='-r%[1]s/conf/preload.rb'
exec %[2]s %[3]s "$@" --confdir '%[1]s/conf'
`

// New skips the test if there is no Puppet. Each start gets an empty network
// namespace, where the kernel allows one.
func New(t *testing.T) *Puppet {
	t.Helper()
	for _, isolate := range []string{"unshare --net", "unshare --map-current-user --net"} {
		if exec.Command("/bin/sh", "-c", isolate+" true").Run() == nil {
			return create(t, isolate)
		}
	}
	return create(t, "")
}

// OnLoopback is like New for a Puppet that must reach the test's own server.
func OnLoopback(t *testing.T) *Puppet {
	t.Helper()
	return create(t, "")
}

func create(t *testing.T, isolate string) *Puppet {
	t.Helper()
	installed, err := exec.LookPath("puppet")
	if err != nil {
		t.Skip("it needs Puppet:", err)
	}
	resolved, _ := filepath.EvalSymlinks(installed) // it was just found
	if filepath.Base(resolved) == "wrapper.sh" {    // the official one, which would drop the preload
		installed = filepath.Join(filepath.Dir(resolved), "puppet")
	}
	p := &Puppet{Dir: t.TempDir(), t: t, isolate: isolate}
	p.Write("conf/puppet.conf", strings.ReplaceAll(settings, "DIR", p.Dir))
	p.Write("conf/facter.conf", blocklist)
	p.Write("conf/preload.rb", preload)
	p.Write("code/environments/production/manifests/site.pp", "")
	p.install("'" + installed + "'")
	return p
}

func (p *Puppet) install(command string) {
	// A process that is forked while the file is open would make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	p.Program = p.Write("bin/puppet", fmt.Sprintf(wrapper, p.Dir, p.isolate, command))
	err := os.Chmod(p.Program, 0o755)
	if err != nil {
		p.t.Fatal(err)
	}
}

// Path returns the absolute path of a name in Dir.
func (p *Puppet) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write replaces a file in Dir at once, makes its parents, and returns its path.
func (p *Puppet) Write(name, text string) string {
	p.t.Helper()
	path := p.Path(name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(p.Path("staged"), []byte(text), 0o644)
	}
	if err == nil {
		err = os.Rename(p.Path("staged"), path)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	return path
}

// Read returns the text of a file in Dir, which is empty if there is none.
func (p *Puppet) Read(name string) string {
	text, _ := os.ReadFile(p.Path(name))
	return string(text)
}

// Configure adds lines to puppet.conf.
func (p *Puppet) Configure(lines ...string) {
	p.t.Helper()
	p.Write("conf/puppet.conf", p.Read("conf/puppet.conf")+strings.Join(lines, "\n")+"\n")
}

// Starts returns the process id of each start of Program so far.
func (p *Puppet) Starts() []int { return p.Pids("starts") }

// Pids returns the numbers in a file in Dir.
func (p *Puppet) Pids(name string) (pids []int) {
	for field := range strings.FieldsSeq(p.Read(name)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Await waits for a condition, as long as Puppet may need on a busy machine.
func (p *Puppet) Await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(4 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return len(arguments) > 0
}
