package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tend/tend/lang/importer"
	"github.com/tend/tend/resources"
	"github.com/tend/tend/ui/terminal"
)

func (c *cli) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import KIND ID", Short: "Print the block that describes something as it is now", Args: cobra.ExactArgs(2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return importer.Kinds(resources.Kinds()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			ctx, _ := interruptible(command.Context())
			block, err := importer.Import(ctx, c.options.Kinds, args[0], args[1], c.showSensitive)
			if err != nil {
				return err
			}
			if c.json {
				return printJSON(block)
			}
			for _, note := range block.Notes {
				fmt.Fprintln(os.Stderr, "Note:", terminal.Text(note))
			}
			_, err = fmt.Print(block.HCL)
			return err
		},
	}
	command.Flags().BoolVar(&c.showSensitive, "show-sensitive", false, "include what may be secret, such as the content of a private file")
	return command
}
