package engine

import (
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/secret"
)

func TestAPrivateDiffIsHiddenAndItsOverwrittenContentKept(t *testing.T) {
	var emitted, revealed event.Event
	p := &Program{scrubber: &secret.Scrubber{}, options: ProgramOptions{Emit: func(e event.Event) { emitted = e }, Reveal: func(e event.Event) { revealed = e }}}
	p.publish(event.Event{
		Changes:     []resource.Diff{{Field: "content", Before: "root:$6$old\n", After: "root:$6$new\n", Text: true, Private: true}},
		Overwritten: []event.Overwritten{{Content: []byte("root:$6$old\n")}},
	})
	want := resource.Diff{Field: "content", Before: secret.Placeholder, After: secret.Placeholder, Private: true}
	if emitted.Changes[0] != want || string(emitted.Overwritten[0].Content) != "root:$6$old\n" {
		t.Errorf("emitted %+v", emitted)
	}
	if got := revealed.Changes[0]; got.After != "root:$6$new\n" || got.Private {
		t.Errorf("revealed %+v", got)
	}
}
