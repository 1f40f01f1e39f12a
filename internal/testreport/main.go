// Command testreport runs "go test" with its arguments, and names every test that
// was skipped with the reason. With -no-skips first, a skip is a failure.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

type event struct{ Action, Package, Test, Output string }

type report struct {
	out            io.Writer
	output         map[[2]string][]string // by package and test, until that ends
	passed, failed int
	skipped        []string
}

func main() {
	args := os.Args[1:]
	strict := len(args) > 0 && args[0] == "-no-skips"
	if strict {
		args = args[1:]
	}
	if err := run(args, strict); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(args []string, strict bool) error {
	command := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	command.Stderr = os.Stderr
	events, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	return errors.Join(summarise(events, os.Stdout, strict), command.Wait())
}

func summarise(events io.Reader, out io.Writer, strict bool) error {
	r := report{out: out, output: map[[2]string][]string{}}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return err
		}
		r.add(e)
	}
	for _, lines := range r.output { // of tests that a timeout or a crash cut short
		r.print(lines...)
	}
	r.print(r.skipped...)
	r.print(fmt.Sprintf("%d passed, %d failed, %d skipped\n", r.passed, r.failed, len(r.skipped)))
	if strict && len(r.skipped) > 0 {
		return errors.New("no test may be skipped here")
	}
	return nil
}

func (r *report) print(lines ...string) { _, _ = io.WriteString(r.out, strings.Join(lines, "")) }

func (r *report) add(e event) {
	key := [2]string{e.Package, e.Test}
	lines := r.output[key]
	switch {
	case e.Action == "build-output":
		r.print(e.Output)
		return
	case e.Action == "output":
		if !strings.HasPrefix(e.Output, "=== ") && e.Output != "PASS\n" {
			r.output[key] = append(lines, e.Output)
		}
		return
	case e.Action != "pass" && e.Action != "fail" && e.Action != "skip":
		return
	case e.Test == "":
		r.print(lines...)
	case e.Action == "pass":
		r.passed++
	case e.Action == "fail":
		r.failed++
		r.print(lines...)
	default:
		r.skipped = append(r.skipped, fmt.Sprintf("skipped %s %s: %s\n", e.Package, e.Test, reason(lines)))
	}
	delete(r.output, key)
}

// reason returns the last thing that a skipped test said.
func reason(lines []string) string {
	for i := len(lines) - 1; i >= 0; i-- {
		if line := strings.TrimSpace(lines[i]); line != "" && !strings.HasPrefix(line, "--- ") {
			return line
		}
	}
	return "no reason given"
}
