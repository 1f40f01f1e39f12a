package fsedit_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestLinkSwappedInMidRunSteersNothing(t *testing.T) {
	conformance.Need(t, "mv ln")
	const swapDirectory, swapFile = "mv d/sub moved && ln -s ../outside d/sub", "ln -sf ../../outside/f d/sub/f"
	for name, given := range map[string]hosttest.Arguments{
		"recurse": {"path": "d", "recurse": true, "mode": "0777"},
		"purge":   {"path": "d", "recurse": true, "purge": true},
		"mirror":  {"path": "d", "source": "source"},
		"remove":  {"path": "d", "state": "absent", "force": true},
	} {
		for _, swap := range []string{swapDirectory, swapFile} {
			t.Run(name, func(t *testing.T) {
				h := newHost(t)
				h.Write("d/sub/f", "inside", 0o600)
				h.Write("source/sub/f", "mirrored", 0o644)
				h.Write("outside/f", "outside", 0o600)
				before := h.Snapshot()
				v := hosttest.Meanwhile(h.Declare("directory", given), swap)
				v.Lifecycle.Backup = false // or saving the originals would notice first
				h.ExpectOnly(event.Changed, h.Try(v))
				if now := h.Snapshot(); now["outside"] != before["outside"] || now["outside/f"] != before["outside/f"] {
					t.Errorf("the outside was touched: %q", now)
				}
			})
		}
	}
}

func TestFileReplacedInMidRunIsCheckedAgain(t *testing.T) {
	conformance.Need(t, "mv")
	h := newHost(t)
	h.Write("f", "first", 0o644)
	h.Write("next", "second", 0o600)
	h.Apply(hosttest.Meanwhile(h.Declare("file", hosttest.Arguments{"path": "f", "content": "ours"}), "test ! -e next || mv next f"))
	h.Expect(hosttest.Snapshot{"f": "0600 ours"})
	h.Revert()
	h.Expect(hosttest.Snapshot{"f": "0600 second"})
}

func TestMissingHookIsNotTakenForInterference(t *testing.T) {
	h := newHost(t)
	v := h.Declare("file", hosttest.Arguments{"path": "f"})
	v.Lifecycle.BeforeChange = resource.Command{Argv: []string{"./missing"}}
	h.ExpectEvent(h.Try(v), event.Failed, "before_change")
	h.Expect(hosttest.Snapshot{})
}

func TestLeftoverOfAKilledRunIsRemoved(t *testing.T) {
	h := newHost(t)
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "content": "1", "validate": "echo %s >candidate"}))
	candidate, err := os.ReadFile(h.Path("candidate"))
	h.Must(errors.Join(err, os.Remove(h.Path("candidate"))))
	_, leftover, _ := strings.Cut(strings.TrimSpace(string(candidate)), "/"+fsedit.TemporaryPrefix)
	if leftover = fsedit.TemporaryPrefix + leftover; !fsedit.IsTemporary(leftover) {
		t.Fatalf("%q is not known for a temporary name", leftover)
	}

	h.Write(leftover, "half", 0o600)
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "content": "2"}))
	h.Expect(hosttest.Snapshot{"f": "0644 2"})

	h.Write(leftover, "half", 0o600)
	h.Revert()
	h.Expect(hosttest.Snapshot{})
}
