package file

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/conformance"
)

func TestLinkSwappedInMidRunSteersNothing(t *testing.T) {
	conformance.Need(t, "mv ln")
	const swapDirectory, swapFile = "mv d/sub moved && ln -s ../outside d/sub", "ln -sf ../../outside/f d/sub/f"
	for name, given := range map[string]arguments{
		"recurse": {"path": "d", "recurse": true, "mode": "0777"},
		"purge":   {"path": "d", "recurse": true, "purge": true},
		"mirror":  {"path": "d", "source": "source"},
		"remove":  {"path": "d", "state": "absent", "force": true},
	} {
		for _, swap := range []string{swapDirectory, swapFile} {
			t.Run(name, func(t *testing.T) {
				h := newHost(t)
				h.write("d/sub/f", "inside", 0o600)
				h.write("source/sub/f", "mirrored", 0o644)
				h.write("outside/f", "outside", 0o600)
				before := h.snapshot()
				v := meanwhile(h.declare("directory", given), swap)
				v.Lifecycle.Backup = false // or saving the originals would notice first
				h.expectOnly(event.Changed, h.try(v))
				if now := h.snapshot(); now["outside"] != before["outside"] || now["outside/f"] != before["outside/f"] {
					t.Errorf("the outside was touched: %q", now)
				}
			})
		}
	}
}

func TestFileReplacedInMidRunIsCheckedAgain(t *testing.T) {
	conformance.Need(t, "mv")
	h := newHost(t)
	h.write("f", "first", 0o644)
	h.write("next", "second", 0o600)
	h.apply(meanwhile(h.declare("file", arguments{"path": "f", "content": "ours"}), "test ! -e next || mv next f"))
	h.expect(snapshot{"f": "0600 ours"})
	h.revert()
	h.expect(snapshot{"f": "0600 second"})
}

func TestMissingHookIsNotTakenForInterference(t *testing.T) {
	h := newHost(t)
	v := h.declare("file", arguments{"path": "f"})
	v.Lifecycle.BeforeChange = resource.Command{Argv: []string{"./missing"}}
	h.expectEvent(h.try(v), event.Failed, "before_change")
	h.expect(snapshot{})
}

func TestLeftoverOfAKilledRunIsRemoved(t *testing.T) {
	h := newHost(t)
	h.apply(h.declare("file", arguments{"path": "f", "content": "1", "validate": "echo %s >candidate"}))
	candidate, err := os.ReadFile(h.path("candidate"))
	h.must(errors.Join(err, os.Remove(h.path("candidate"))))
	_, leftover, _ := strings.Cut(strings.TrimSpace(string(candidate)), "/"+temporaryPrefix)
	if leftover = temporaryPrefix + leftover; !isTemporary(leftover) {
		t.Fatalf("%q is not known for a temporary name", leftover)
	}

	h.write(leftover, "half", 0o600)
	h.apply(h.declare("file", arguments{"path": "f", "content": "2"}))
	h.expect(snapshot{"f": "0644 2"})

	h.write(leftover, "half", 0o600)
	h.revert()
	h.expect(snapshot{})
}

func TestLongReadsEndWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	from, _ := job{ctx: ctx}.open(literal("text"))
	cancel()
	if _, err := equalStreams(from, strings.NewReader("text")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
