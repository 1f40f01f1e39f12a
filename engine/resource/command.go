package resource

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Command is an argument that names something to run: a string for /bin/sh, or
// a list that is the program and its arguments. The zero value is none.
type Command struct {
	Shell string   `json:"shell,omitempty"`
	Argv  []string `json:"argv,omitempty"`
}

// IsZero reports whether the argument was left out.
func (c Command) IsZero() bool { return c.Shell == "" && c.Argv == nil }

// Args returns the program to start and its arguments.
func (c Command) Args() []string {
	if c.Argv != nil {
		return c.Argv
	}
	return []string{"/bin/sh", "-c", c.Shell}
}

func (c Command) String() string {
	if c.Argv != nil {
		return strings.Join(c.Argv, " ")
	}
	return c.Shell
}

// Syntax names what may be written for a command.
func (*Command) Syntax() string { return "command" }

// DecodeValue reads a string or a list of strings.
func (c *Command) DecodeValue(v cty.Value) error {
	if v.Type() == cty.String {
		*c = Command{Shell: v.AsString()}
		return c.check(strings.TrimSpace(c.Shell))
	}
	list, err := convert.Convert(v, cty.List(cty.String))
	if err != nil || v.Type().IsSetType() {
		return fmt.Errorf("a command is a string or a list of strings, not %s", v.Type().FriendlyName())
	}
	*c = Command{}
	for _, word := range list.Elements() {
		if word.IsNull() {
			return errors.New("a word of the command is null")
		}
		c.Argv = append(c.Argv, word.AsString())
	}
	if c.Argv == nil {
		return c.check("")
	}
	return c.check(c.Argv[0])
}

func (c *Command) check(program string) error {
	if program == "" {
		return errors.New("the command is empty")
	}
	if strings.ContainsRune(c.String(), 0) {
		return errors.New("a command cannot hold a NUL character")
	}
	return nil
}
