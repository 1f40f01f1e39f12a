package funcs

import (
	"strings"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"
)

const errAliases = safeError("the YAML's aliases would expand past the limit of 1,000,000 values or 64 MiB")

// decodeYAML takes its values from go-cty-yaml, as Terraform does. That has no
// limits, so a text that could exceed one is first measured with a parser that has.
func decodeYAML(s string) (cty.Value, error) {
	if couldRunAway(s) {
		if err := measureYAML(s); err != nil {
			return cty.NilVal, err
		}
	}
	v, err := ctyyaml.Standard.Unmarshal([]byte(s), anyType)
	if err != nil {
		return cty.NilVal, err
	}
	// An unquoted commit hash such as 12e4567890 reads as a number.
	return v, cty.Walk(v, func(_ cty.Path, part cty.Value) (bool, error) { return true, CheckMagnitude(part) })
}

// couldRunAway relies on each level of nesting needing one of a few characters.
func couldRunAway(s string) bool {
	openers := 0
	for _, opener := range []string{"[", "{", "-", ":", "?"} {
		openers += strings.Count(s, opener)
	}
	return openers > maxNesting || strings.Contains(s, "*")
}

func measureYAML(s string) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(s), &document); err != nil {
		if strings.Contains(err.Error(), "exceeded max depth") {
			return errTooDeep
		}
		return err
	}
	m := yamlMeter{anchors: map[*yaml.Node]extent{}}
	for _, root := range document.Content {
		if _, err := m.measure(root); err != nil {
			return err
		}
	}
	return nil
}

// An extent is the size of a node with its aliases written out.
type extent struct{ values, bytes, depth int }

type yamlMeter struct {
	anchors map[*yaml.Node]extent
	aliased extent // what all aliases so far add
}

func (m *yamlMeter) measure(node *yaml.Node) (extent, error) {
	if node.Kind == yaml.AliasNode {
		size := m.anchors[node.Alias]
		m.aliased.values += size.values
		m.aliased.bytes += size.bytes
		if m.aliased.values > maxElements || m.aliased.bytes > maxBytes {
			return size, errAliases
		}
		return size, nil
	}
	size := extent{values: 1, bytes: len(node.Value)}
	for _, child := range node.Content {
		inner, err := m.measure(child)
		if err != nil {
			return size, err
		}
		size = extent{size.values + inner.values, size.bytes + inner.bytes, max(size.depth, inner.depth)}
	}
	if node.Kind != yaml.ScalarNode {
		size.depth++
	}
	if size.depth > maxNesting {
		return size, errTooDeep
	}
	if node.Anchor != "" {
		m.anchors[node] = size
	}
	return size, nil
}
