package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// prompt answers one expression a line until the input ends. On a terminal an
// error is only shown; from a pipe it also decides the exit status.
func prompt(answer func(string) error) error {
	interactive := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	readLine := pipedLines()
	if interactive {
		readLine = editedLines()
	}
	var status error
	for {
		line, err := readLine()
		if line = strings.TrimSpace(line); line == "exit" {
			return status
		}
		if line != "" {
			if err := answer(line); err != nil {
				printError(err)
				if !interactive {
					status = statusFailed
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return status
		} else if err != nil {
			return err
		}
	}
}

func pipedLines() func() (string, error) {
	reader := bufio.NewReader(os.Stdin)
	return func() (string, error) {
		line, err := reader.ReadString('\n')
		return strings.TrimPrefix(line, "\uFEFF"), err
	}
}

// editedLines offers line editing and history. The terminal is raw only while a
// line is typed, so that Ctrl-C can end a slow evaluation.
func editedLines() func() (string, error) {
	fd := int(os.Stdin.Fd())
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stdout}, "> ")
	return func() (string, error) {
		cooked, err := term.MakeRaw(fd)
		if err != nil {
			return "", err
		}
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			_ = editor.SetSize(width, height) // a failed write shows in ReadLine
		}
		line, err := editor.ReadLine()
		return line, errors.Join(err, term.Restore(fd, cooked))
	}
}
