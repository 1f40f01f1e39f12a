package puppettest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

var modules struct {
	once sync.Once
	dirs []string
	err  error
}

// NeedTypes skips the test unless installed modules have the types, which are no part of Puppet itself.
func (p *Puppet) NeedTypes(names ...string) {
	p.t.Helper()
	modules.once.Do(func() {
		var settings []byte
		settings, modules.err = exec.Command(New(p.t).Program, "config", "print", "basemodulepath", "vendormoduledir").Output()
		for line := range strings.Lines(string(settings)) {
			_, value, _ := strings.Cut(strings.TrimSpace(line), " = ")
			modules.dirs = append(modules.dirs, filepath.SplitList(value)...)
		}
	})
	if modules.err != nil {
		p.t.Fatal("asking Puppet for its modules:", modules.err)
	}
	for _, name := range names {
		has := func(dir string) bool {
			found, _ := filepath.Glob(dir + "/*/lib/puppet/type/" + name + ".rb") // a bad pattern finds none
			return found != nil
		}
		if !slices.ContainsFunc(modules.dirs, has) {
			p.t.Skipf("it needs the Puppet module with the type %s", name)
		}
	}
}

// debianLibraries lets another Ruby load Debian's Puppet.
const debianLibraries = `$LOAD_PATH.concat(Dir.glob('/usr/share/rubygems-integration/all/gems/{concurrent-ruby-1,hocon,semantic_puppet,thor}*/lib{,/concurrent-ruby}'))
$LOAD_PATH << '/usr/lib/ruby/vendor_ruby'
`

// UseRuby has Debian's Puppet run on another Ruby, or skips the test.
func (p *Puppet) UseRuby(program string) {
	p.t.Helper()
	ruby, err := exec.LookPath(program)
	if err == nil {
		_, err = os.Stat("/usr/lib/ruby/vendor_ruby/puppet.rb")
	}
	if err != nil {
		p.t.Skipf("it needs %s and Debian's Puppet: %v", program, err)
	}
	p.Write("conf/preload.rb", debianLibraries+preload)
	p.install("'" + ruby + "' /usr/bin/puppet")
}
