// Package puppetcmd has what the kinds share that start Puppet.
package puppetcmd

import (
	"fmt"
	"os"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
)

// OfficialDir is where the official packages put Puppet. Only login shells have it on their PATH.
const OfficialDir = "/opt/puppetlabs/bin"

// Command returns a command that finds Puppet on the PATH, or else in [OfficialDir].
func Command(argv ...string) proc.Command {
	path := strings.TrimPrefix(os.Getenv("PATH")+":"+OfficialDir, ":")
	return proc.Command{Argv: argv, Dir: "/", Env: map[string]string{"PATH": path}, Nested: true}
}

// ValidateModulePath blames the directories that Puppet would split or expand.
func ValidateModulePath(p *resource.Problems, dirs []string) {
	for _, dir := range dirs {
		p.If(strings.ContainsAny(dir, ":$"), "modulepath", `Puppet cannot take %q: list each directory on its own, with no ":" or "$"`, dir)
	}
}

// Printed keeps the last lines of standard output that were not meant for tend. Puppet
// tells there of some failures to start, such as a subcommand that it cannot find.
type Printed struct{ lines []string }

// Add takes one more line.
func (p *Printed) Add(line string) {
	const mostLines, longest = 15, 500
	line = strings.TrimSpace(line)
	if line != "" {
		line = strings.ToValidUTF8(line[:min(len(line), longest)], "")
		p.lines = append(p.lines[max(len(p.lines)+1-mostLines, 0):], line)
	}
}

// Explain puts the lines after an error.
func (p *Printed) Explain(err error) error {
	if err == nil || p.lines == nil {
		return err
	}
	return fmt.Errorf("%w\n%s", err, strings.Join(p.lines, "\n"))
}
