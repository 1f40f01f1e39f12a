package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/ui/terminal"
)

func (c *cli) kvCommand() *cobra.Command {
	command := &cobra.Command{Use: "kv", Short: "Read and write the fleet's shared values", Args: cobra.NoArgs, RunE: needsSubcommand}
	command.AddCommand(
		c.storeCommand("get KEY", "Print a value", cobra.ExactArgs(1), reading, c.getValue),
		withStandardInput(c.storeCommand("put KEY [VALUE]", "Set a value, or with none given read it from standard input", cobra.RangeArgs(1, 2), writing, c.putValue)),
		c.storeCommand("delete KEY", "Delete a value", cobra.ExactArgs(1), writing, c.deleteValue),
		c.storeCommand("list [PREFIX]", "List the keys with a prefix, their writers and their values", cobra.MaximumNArgs(1), reading, c.listValues),
	)
	return command
}

func needsSubcommand(command *cobra.Command, _ []string) error {
	return fmt.Errorf("a command must follow: see \"%s --help\"", command.CommandPath())
}

func (c *cli) getValue(ctx context.Context, store *etcd.Store, args []string) error {
	values, err := store.ListValues(ctx, args[0])
	switch {
	case err != nil:
		return err
	case len(values) == 0 || values[0].Key != args[0]:
		return fmt.Errorf("the key %q has no value", args[0])
	case values[0].Err != nil:
		return fmt.Errorf("the value of %q cannot be read: %w", args[0], values[0].Err)
	}
	value := string(values[0].Value)
	return c.show(value, func() error { return terminal.Line(os.Stdout, value) })
}

// withStandardInput reads a missing value first, while Ctrl-C still ends the process.
func withStandardInput(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 1 {
			return run(command, args)
		}
		value, err := io.ReadAll(io.LimitReader(os.Stdin, etcd.MaxValue+1))
		if err != nil {
			return err
		} else if len(value) > etcd.MaxValue {
			return fmt.Errorf("the value of %q is too large for the store: the limit is 1 MiB", args[0])
		}
		return run(command, append(args, string(value)))
	}
	return command
}

func (c *cli) putValue(ctx context.Context, store *etcd.Store, args []string) error {
	if _, err := store.SetValue(ctx, args[0], &args[1]); err != nil || !c.json {
		return err
	}
	return printJSON(map[string]string{"key": args[0]})
}

func (c *cli) deleteValue(ctx context.Context, store *etcd.Store, args []string) error {
	existed, err := store.SetValue(ctx, args[0], nil)
	switch {
	case err != nil:
		return err
	case c.json:
		return printJSON(struct {
			Key     string `json:"key"`
			Existed bool   `json:"existed"`
		}{args[0], existed})
	case !existed:
		fmt.Fprintf(os.Stderr, "Warning: the key %q had no value\n", args[0])
	}
	return nil
}

func (c *cli) listValues(ctx context.Context, store *etcd.Store, args []string) error {
	values, err := store.ListValues(ctx, strings.Join(args, ""))
	if err != nil {
		return err
	}
	byKey, rows := map[string]string{}, [][]string{}
	for _, v := range values {
		if v.Err != nil {
			err = errors.Join(err, fmt.Errorf("the value of %q cannot be read: %w", v.Key, v.Err))
			continue
		}
		byKey[v.Key], rows = string(v.Value), append(rows, []string{v.Key, v.Writer, string(v.Value)})
	}
	return errors.Join(err, c.table(byKey, rows, "KEY", "HOST", "VALUE"))
}
