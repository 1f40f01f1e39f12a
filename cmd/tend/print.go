package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tend/tend/agent/session"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd/bundle"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/ui/terminal"
)

// say prints a line, whatever its arguments hold.
func say(format string, args ...any) { fmt.Println(terminal.Text(fmt.Sprintf(format, args...))) }

// table prints a value as JSON, or else its rows under a heading.
func (c *cli) table(value any, rows [][]string, heading ...string) error {
	return c.show(value, func() error { return terminal.Table(os.Stdout, heading, rows) })
}

func printJSON(value any) error { return terminal.JSON(os.Stdout, value) }

// show prints a value as JSON, or else for people.
func (c *cli) show(value any, text func() error) error {
	if c.json {
		return printJSON(value)
	}
	return text()
}

// done tells what a command has done: to people in words, and to scripts as a value.
func (c *cli) done(value any, format string, args ...any) error {
	if c.json {
		return printJSON(value)
	}
	_, err := fmt.Println(terminal.Text(fmt.Sprintf(format, args...)))
	return err
}

func warn(message string) {
	fmt.Fprintln(os.Stderr, "Warning:", terminal.Text(secret.Process.Scrub(message)))
}

func labelsText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

func listHosts(hosts []string) string {
	const named = 10
	if len(hosts) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:named], ", "), len(hosts)-named)
	}
	return strings.Join(hosts, ", ")
}

// printError prints each part of an error in the way that suits it.
func printError(err error) {
	switch err := err.(type) {
	case spec.Diagnostics:
		terminal.Diagnostics(os.Stderr, err.Scrub(secret.Process), os.Getenv)
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			printError(part)
		}
	default:
		if !errors.Is(err, session.ErrFailed) {
			fmt.Fprintln(os.Stderr, "Error:", terminal.Text(bundle.HideTokens(secret.Process.Scrub(err.Error()))))
		}
	}
}
