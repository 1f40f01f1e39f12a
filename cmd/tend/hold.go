package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tend/tend/agent/control"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/ui/terminal"
)

// maxReason keeps the reports that repeat a reason small.
const maxReason = 1000

// targetCommand returns a command for an address or a path, or with --all for everything.
func (c *cli) targetCommand(use, short, allUsage string, run func(context.Context, control.Client, status.Target) error) *cobra.Command {
	var all bool
	command := c.controlCommand(use, short, cobra.MaximumNArgs(1), func(ctx context.Context, d control.Client, args []string) (err error) {
		var target status.Target
		switch {
		case all == (len(args) > 0):
			return errors.New("give either an address, a module or a managed path, or else --all")
		case d.StateDir == "" && d.Store == nil:
			return errNoStateDir
		case !all:
			if target, err = targetOf(args[0]); err != nil {
				return err
			}
		}
		return run(ctx, d, target)
	})
	command.Flags().BoolVar(&all, "all", false, allUsage)
	return command
}

func (c *cli) holdCommand() *cobra.Command {
	length, reason := span(time.Hour), ""
	command := c.targetCommand("hold [ADDR]", "Keep a resource, a module or a managed path from being changed", "hold everything",
		func(ctx context.Context, d control.Client, target status.Target) error {
			if length == 0 {
				return errors.New("--for must be above zero: every hold expires")
			} else if len(reason) > maxReason {
				return fmt.Errorf("--reason is longer than %d bytes", maxReason)
			}
			placed, covered, err := d.Hold(ctx, status.Hold{Target: target, Reason: reason, Until: time.Now().Add(time.Duration(length)).UTC()})
			if err != nil {
				return err
			}
			return c.show(struct {
				status.Placed
				Resources int `json:"resources"`
			}{placed, covered}, func() error { return terminal.Held(os.Stdout, placed, covered) })
		})
	command.Flags().Var(&length, "for", "lift the hold after this long, such as 30m or 2d")
	command.Flags().StringVar(&reason, "reason", "", "tell others why, in a `TEXT`")
	return command
}

func (c *cli) unholdCommand() *cobra.Command {
	var noop bool
	command := c.targetCommand("unhold [ADDR]", "Show what a hold keeps back, and lift it", "lift all holds",
		func(ctx context.Context, d control.Client, target status.Target) error {
			lifting, err := d.Lifting(ctx, target)
			if err == nil && !c.json {
				err = terminal.Lifting(os.Stdout, lifting.Hosts)
			}
			verb := "Would lift"
			if err == nil && !noop {
				verb, err = "Lifted", d.Lift(ctx, lifting)
			}
			if err != nil {
				return err
			}
			return c.show(lifting, func() error { return terminal.Lifted(os.Stdout, verb, lifting.Lifted) })
		})
	command.Flags().BoolVar(&noop, "noop", false, "only show what would be overwritten")
	return command
}
