package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/ui/terminal"
)

func (c *cli) agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "agent", Short: "Be a member of the fleet, and wait for work", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, abort := interruptible(command.Context())
			return c.reporting(terminal.Run, abort, func() error { return agent.Serve(ctx, c.options) })
		},
	}
	c.addMemberFlags(command)
	c.addStopFlag(command)
	command.AddCommand(c.waitCommand())
	return c.usesStore(c.monitored(command))
}

func (c *cli) waitCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use: "wait", Short: "Exit with 0 once this host's agent has joined and converged", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, _ := interruptible(command.Context())
			if err := c.stateDir().AwaitReady(ctx, timeout); err != nil {
				return err
			}
			return c.done(map[string]string{"host": "ready"}, "This host has converged.")
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 15*time.Minute, "give up after this long, or with 0 never")
	return command
}
