package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tend/tend/lang"
	"github.com/tend/tend/resources"
	"github.com/tend/tend/ui/reference"
)

// release is set by the Makefile. Without it, the module's version serves.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			value := map[string]string{"version": version(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH}
			return c.done(value, "tend %s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func (c *cli) docCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doc [TOPIC]",
		Short: "Describe a kind, a data source, a function, the lifecycle block or the facts",
		Args:  cobra.MaximumNArgs(2), // "data file" is "data.file"
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return manual().Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) (err error) {
			all := manual()
			var page interface{ Text() string } = all
			if len(args) > 0 {
				if page, err = all.Find(strings.Join(args, ".")); err != nil {
					return err
				}
			}
			if c.json {
				return printJSON(page)
			}
			_, err = fmt.Print(page.Text())
			return err
		},
	}
}

func manual() reference.Manual {
	var functions []reference.Function
	for _, function := range lang.Functions() {
		functions = append(functions, reference.Function(function))
	}
	return reference.New(resources.All(), functions)
}
