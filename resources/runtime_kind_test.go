package resources_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/resources"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/ui/reference"
)

// rules is a resource of a kind that has no struct. It writes its nested blocks to a file.
type rules struct {
	*schema.Values
	// place is the argument that names the file, which version 1 has renamed.
	place   string
	outputs *schema.Schema
}

func rulesKind(version int) *resource.Kind {
	place := []string{"file", "path"}[version]
	limit := schema.New(&schema.Field{Name: "rate", Type: cty.Number, Required: true})
	rule := schema.New(
		&schema.Field{Name: "port", Type: cty.Number, Required: true, Doc: "The port to match."},
		&schema.Field{Name: "action", Type: cty.String, Default: "accept", OneOf: []string{"accept", "drop"}},
		&schema.Field{Name: "limit", Block: limit},
	)
	arguments := schema.New(
		&schema.Field{Name: place, Type: cty.String, Required: true, Path: true},
		&schema.Field{Name: "tags", Type: cty.Set(cty.String)},
		&schema.Field{Name: "rule", Block: rule, Repeats: true, Required: true},
	)
	outputs := schema.New(&schema.Field{Name: "count", Type: cty.Number})
	return &resource.Kind{
		Name: "rules", Doc: "A list of rules.", Version: version, Outputs: outputs.NewValues(),
		New: func() resource.Resource { return &rules{arguments.NewValues(), place, outputs} },
		Migrate: func(_ int, stored map[string]json.RawMessage) error {
			stored["path"] = stored["file"]
			return nil
		},
	}
}

func (r *rules) text() (text string) {
	for _, rule := range r.Get("rule").Elements() {
		text += fmt.Sprint(rule.GetAttr("action").AsString(), " ", rule.GetAttr("port").AsBigFloat())
		if limit := rule.GetAttr("limit"); !limit.IsNull() {
			text += fmt.Sprint(" at ", limit.GetAttr("rate").AsBigFloat())
		}
		text += ";"
	}
	return text
}

func (r *rules) Validate() error {
	if strings.Contains(r.text(), "drop 22;") {
		return &resource.ArgumentError{Argument: "rule", Problem: "that would lock you out"}
	}
	return nil
}

func (r *rules) CheckApply(_ context.Context, run resource.Run) error {
	outputs := r.outputs.NewValues()
	outputs.Set("count", r.Get("rule").Length())
	run.Output(outputs)
	path := r.Get(r.place).AsString()
	have, _ := os.ReadFile(path) // it may be missing
	if string(have) == r.text() {
		return nil
	}
	return run.Change(resource.Change{
		Diff:    []resource.Diff{{Field: "rule", Before: string(have), After: r.text()}},
		Outputs: outputs,
		Apply:   func() error { return os.WriteFile(path, []byte(r.text()), 0o600) },
	})
}

func (r *rules) Revert(_ context.Context, run resource.Run) error {
	return run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "rule", Before: r.text()}},
		Apply: func() error { return os.Remove(r.Get(r.place).AsString()) },
	})
}

const rulesProgram = `
resource "rules" "web" {
  file = "rules.txt"
  tags = ["b", "a"]
  rule {
    port = "22"
    limit { rate = 5 }
  }
  dynamic "rule" {
    for_each = [80, 443]
    content {
      port   = rule.value
      action = "drop"
    }
  }
}
resource "file" "count" {
  path    = "count.txt"
  content = "${rules.web.count} ${rules.web.rule[0].action}"
}`

func TestAKindDefinedAtRunTime(t *testing.T) {
	version := 0
	o := conformance.Operate(t, func() []*resource.Kind { return append(resources.Kinds(), rulesKind(version)) })
	edited := func(from, to string) *conformance.Operator {
		return o.Write(strings.Replace(rulesProgram, from, to, 1))
	}
	edited(`"22"`, `"ssh"`).Plan(`error Invalid value for "rule": "port": a number is required`)
	edited(`"drop"`, `"deny"`).Plan(`error .*"action": it must be one of "accept", "drop"`)
	edited(`rate = 5`, ``).Plan(`error The argument "rate" is required`)
	edited(`[80, 443]`, `[22]`).Plan(`error .*that would lock you out`)

	const text, look = "accept 22 at 5;drop 80;drop 443;", "cat rules.txt count.txt"
	inProgram := func(script string) string { return "cd " + o.Path + "; " + script }
	o.Write(rulesProgram).Plan("planned rules.web rule:  ?-> "+text, "planned file.count .*3 accept")
	o.Expect(inProgram(look), "")
	o.Apply("changed rules.web", "changed file.count")
	o.Expect(inProgram(look), text+"3 accept")
	edited(`["b", "a"]`, `["a", "b"]`).Apply()

	// The state alone is enough, also once the schema has changed.
	version = 1
	o.Write("").Revert("reverted file.count", "reverted rules.web rule: "+text)
	o.Expect(inProgram("ls"), "main.hcl")

	edited(`file = `, `path = `).Apply("changed rules.web", "changed file.count")
	version = 0
	o.Write("").Revert("reverted file.count", "failed rules.web .*version 1 of the schema of rules, and this tend has version 0")
}

func TestAKindDefinedAtRunTimeIsDocumented(t *testing.T) {
	page := reference.New([]*resource.Kind{rulesKind(1)}, nil).Pages()["rules.md"]
	for _, row := range []string{
		"| `tags` | set(string) |", "| `rule` | block, required |", "| `rule.port` | number, required | The port to match. |",
		"| `rule.action` | \"accept\" or \"drop\", default \"accept\" |", "| `rule.limit.rate` |", "| `count` | number |",
	} {
		if !strings.Contains(page, row) {
			t.Errorf("no %s in:\n%s", row, page)
		}
	}
}
