// Package sandbox lets a test change "the machine" without changing the machine.
//
//	func TestHostname(t *testing.T) {
//		sandbox.Run(t, sandbox.Host{}, func() {
//			// any file, mount, host name or net.* setting may be changed here
//		})
//	}
//
// The test runs again in a process of its own, on a [throwaway] host: with an overlay
// on every filesystem, an empty /run, and private mount, UTS, IPC, PID, cgroup and
// network namespaces. Settings in /proc/sys that no namespace covers are read-only.
package sandbox

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/internal/throwaway"
)

// Host says what the test needs.
type Host = throwaway.Host

// Run runs the body on a fresh host, or skips the test with the reason why there
// can be none. What a test does before the call happens both outside and inside.
func Run(t *testing.T, host Host, body func()) {
	t.Helper()
	if throwaway.Inside() {
		body()
		return
	}
	if err := host.Missing(); err != nil {
		t.Skip(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	argv := []string{self, "-test.v", "-test.run=" + only(t)}
	if deadline, ok := t.Deadline(); ok {
		argv = append(argv, "-test.timeout="+(time.Until(deadline)*9/10).String()) // first, to show where it hangs
	}
	var output bytes.Buffer
	err = host.Run(t.Context(), argv, &output, &output)
	switch text := output.String(); {
	case err != nil:
		t.Fatalf("%v\n%s", err, quoted(text))
	case strings.Contains(text, "--- SKIP: "):
		t.Skip(quoted(text))
	case !strings.Contains(text, "--- PASS: "+t.Name()+" "):
		t.Fatalf("the test did not run\n%s", quoted(text))
	}
}

func only(t *testing.T) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}

// quoted keeps the inner test's results from being read as the outer one's.
func quoted(text string) string {
	return "| " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n| ")
}
