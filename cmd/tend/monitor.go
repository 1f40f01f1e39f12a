package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/facts"
	"github.com/tend/tend/ui/monitor"
	"github.com/tend/tend/ui/page"
	"github.com/tend/tend/ui/terminal"
)

// joinTimeout is how long an agent waits for its store before it calls itself started.
const joinTimeout = 5 * time.Second

// monitoring holds the flags by which people and programs watch an agent.
type monitoring struct{ ui, metrics, log, logLevel string }

// monitored gives an agent's command those flags, and serves what they ask for while it runs.
func (c *cli) monitored(command *cobra.Command) *cobra.Command {
	var m monitoring
	flags, run := command.Flags(), command.RunE
	flags.StringVar(&m.ui, "ui", "", "serve the web page at `ADDR`, which is PORT on loopback, or HOST:PORT")
	flags.StringVar(&m.metrics, "metrics", "", "serve /metrics, /healthz and /readyz at `ADDR`, which is as for --ui")
	flags.StringVar(&m.log, "log", "", "write events to standard error as a log, whose `FORMAT` is text or json")
	flags.StringVar(&m.logLevel, "log-level", "info", "log only from this `LEVEL` on: debug, info, warn or error")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if m.log != "" {
			c.log, err = terminal.NewLog(os.Stderr, m.log, m.logLevel)
		} else if flags.Changed("log-level") {
			err = errors.New("--log-level needs --log")
		}
		if err != nil {
			return err
		}
		return c.whileMonitored(m, command.Name() == "agent", func() error { return run(command, args) })
	}
	return command
}

func (c *cli) whileMonitored(m monitoring, hasNoProgram bool, run func() error) error {
	programs := &status.Set{}
	c.options.Observed = programs
	if m.metrics != "" {
		server, err := c.serveMetrics(m.metrics, monitor.Metrics(programs, version()))
		if err != nil {
			return err
		}
		defer server.Close()
	}
	if m.ui != "" {
		shown := page.Options{Title: facts.Gather(c.options.HostName, nil).Name, Programs: programs}
		if c.options.Fleet.Store.Endpoints != nil {
			shown.Store = c.openStore(true)
			defer func() { _ = shown.Store.Close() }() // it has only read
		}
		server, err := c.servePage(m.ui, shown)
		if err != nil {
			return fmt.Errorf("--ui %s: %w", m.ui, err)
		}
		defer server.Close()
	}
	systemd, err := monitor.NotifySystemd(programs)
	if err != nil {
		c.announce(slog.LevelWarn, "systemd cannot be told how tend is: "+err.Error())
	} else if systemd != nil {
		c.systemd = systemd
		defer systemd.Close()
		if hasNoProgram {
			time.AfterFunc(joinTimeout, systemd.Ready)
		}
	}
	return run()
}

func (c *cli) serveMetrics(address string, metrics http.Handler) (*monitor.Server, error) {
	server, err := monitor.Serve(address, metrics)
	if err != nil {
		return nil, fmt.Errorf("--metrics %s: %w", address, err)
	}
	c.announce(slog.LevelInfo, "The metrics are at "+server.URL()+"/metrics")
	return server, nil
}

// servePage shows the token only to a terminal, since others can read logs.
func (c *cli) servePage(address string, shown page.Options) (server *monitor.Server, err error) {
	var tokenFile string
	shown.Token, tokenFile, err = page.Token(c.options.StateDir)
	if err != nil {
		return nil, err
	}
	if server, err = monitor.Serve(address, page.New(shown)); err != nil {
		return nil, err
	}
	if term.IsTerminal(int(os.Stderr.Fd())) && c.log == nil {
		c.announce(slog.LevelInfo, "The page is at "+server.URL()+"/#token="+shown.Token)
	} else {
		c.announce(slog.LevelInfo, "The page is at "+server.URL()+"/ and its token in "+tokenFile)
	}
	if !server.IsLocal() {
		c.announce(slog.LevelWarn, "the page is served without TLS: whoever can watch the network can read it, and its token")
	}
	return server, nil
}

func (c *cli) announce(level slog.Level, text string) {
	switch {
	case c.log != nil:
		slog.New(c.log).Log(context.Background(), level, terminal.Text(text))
	case level == slog.LevelWarn:
		warn(text)
	default:
		fmt.Fprintln(os.Stderr, terminal.Text(text))
	}
}

func (c *cli) uiCommand() *cobra.Command {
	return c.storeCommand("ui [ADDR]", "Serve a web page of the fleet's hosts, groups and rollouts", cobra.MaximumNArgs(1), reading,
		func(ctx context.Context, store *etcd.Store, args []string) error {
			if _, _, err := store.Epoch(ctx); err != nil {
				return err
			}
			server, err := c.servePage(append(args, "8340")[0], page.Options{Title: store.String(), Store: store})
			if err != nil {
				return err
			}
			defer server.Close()
			<-ctx.Done()
			return nil
		})
}
