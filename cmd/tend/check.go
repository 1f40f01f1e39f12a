package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/ui/terminal"
)

func (c *cli) validateCommand() *cobra.Command {
	command := c.programCommand("validate [PATH]", "Report every error in a program", func(command *cobra.Command, _ []string) error {
		_, err := agent.Validate(command.Context(), c.options)
		if c.json {
			return printVerdict(err, verdict{})
		}
		if err == nil {
			_, err = fmt.Println("The program is valid.")
		}
		return err
	})
	c.addFactsFlag(command)
	return command
}

func (c *cli) fmtCommand() *cobra.Command {
	var check bool
	command := c.programCommand("fmt [PATH]", "Rewrite a program's files in canonical form, and list them", func(*cobra.Command, []string) error {
		files, err := agent.Format(c.options.Path, check)
		workDir, _ := os.Getwd() // without one, paths stay absolute
		for i, file := range files {
			if files[i] = terminal.ShortPath(file, workDir); !c.json {
				fmt.Println(terminal.Text(files[i]))
			}
		}
		if c.json {
			err = printVerdict(err, verdict{Files: append([]string{}, files...)})
		}
		if err == nil && check && files != nil {
			return statusFailed
		}
		return err
	})
	command.Flags().BoolVar(&check, "check", false, "change nothing, and exit with 1 if a file is not formatted")
	return command
}

// verdict is the JSON of a command that checks a program.
type verdict struct {
	Valid       bool                      `json:"valid"`
	Diagnostics []terminal.DiagnosticJSON `json:"diagnostics"`
	Files       []string                  `json:"files,omitzero"`
}

func printVerdict(err error, v verdict) error {
	problems, ok := errors.AsType[spec.Diagnostics](err)
	if !ok && err != nil {
		problems = spec.Diagnostics{{Summary: err.Error()}}
	}
	v.Valid, v.Diagnostics = err == nil, terminal.DiagnosticsJSON(problems)
	if err := printJSON(v); err != nil || v.Valid {
		return err
	}
	return statusFailed
}
