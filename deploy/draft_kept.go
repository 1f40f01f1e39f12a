package deploy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/engine"
)

// Keep is the step of a resource that a delete does not revert.
const Keep stage.Action = "keep"

// markKept corrects the steps of a delete for the resources that it leaves as they are.
func (d *Draft) markKept(kinds []*engine.Kind) {
	kept := map[string]bool{}
	for _, r := range d.Previous.Staged.Description.Resources {
		id := kindOf(r.Address)
		precious := slices.ContainsFunc(kinds, func(k *engine.Kind) bool { return k.Precious && k.ID() == id })
		onRemove, isGiven := r.Arguments["lifecycle.on_remove"]
		isSpared := onRemove.Text == `"keep"` || r.Arguments["lifecycle.noop"].Text == "true"
		isUnsaid := !isGiven || onRemove.Text == "null"
		kept[r.Address] = id != "data" && (d.Update.SkipUninstall || isSpared || precious && isUnsaid)
	}
	for i, step := range d.Steps {
		if step.Entity == stage.OfResource && kept[step.Name] {
			d.Steps[i].Action = Keep
		}
	}
}

// kindOf returns the first word of an address after its modules.
func kindOf(address string) string {
	words := strings.Split(instanceKey.ReplaceAllString(address, ""), ".")
	for len(words) > 2 && words[0] == "module" {
		words = words[2:]
	}
	return words[0]
}

// instanceKey matches the key of an instance, which may hold dots and brackets.
var instanceKey = regexp.MustCompile(`\[("(\\.|[^"\\])*"|[^]]*)\]`)
