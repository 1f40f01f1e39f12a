package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/ui/diagram"
	"github.com/tend/tend/ui/terminal"
)

// boxesInADocument is about how many boxes a picture has before parts stay folded.
const boxesInADocument = 60

func (c *cli) graphCommand() *cobra.Command {
	var format string
	var unfold bool
	formats := []string{"dot", "svg", "mermaid"}
	command := c.programCommand("graph [PATH]", "Print a program's graph in Graphviz's DOT, as SVG or for Mermaid", func(command *cobra.Command, _ []string) error {
		if !slices.Contains(formats, format) {
			return fmt.Errorf("--format must be dot, svg or mermaid, not %q", format)
		} else if c.json && command.Flags().Changed("format") {
			return fmt.Errorf("--json and --format %s cannot be used together", format)
		}
		wiring, err := agent.Validate(command.Context(), c.options)
		switch {
		case err != nil && c.json:
			return printVerdict(err, verdict{})
		case err != nil:
			return err
		case c.json:
			return printJSON(terminal.GraphJSON(wiring))
		case format == "svg":
			return draw(wiring, unfold).WriteSVG(os.Stdout)
		case format == "mermaid":
			return draw(wiring, unfold).WriteMermaid(os.Stdout)
		}
		return terminal.DOT(os.Stdout, wiring)
	})
	command.Flags().StringVar(&format, "format", "dot", "print the graph as dot, svg or mermaid")
	command.Flags().BoolVar(&unfold, "unfold", false, "in svg and mermaid, show every instance of large blocks and modules")
	must(command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	c.addFactsFlag(command)
	return command
}

func draw(wiring *wiring.Wiring, unfold bool) *diagram.Picture {
	outline := diagram.NewOutline(status.GraphOf(wiring))
	if unfold {
		return outline.Draw(outline.Everything())
	}
	return outline.Draw(outline.Overview(boxesInADocument))
}
