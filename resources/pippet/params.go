package pippet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"go.yaml.in/yaml/v3"

	"github.com/tend/tend/engine/resource"
)

// params are a resource's attributes as JSON has them, so that two spellings of
// the same are equal.
type params struct {
	Values map[string]any `json:"values"`
	// Problem is why the YAML cannot be read. It fails this resource and not the program.
	Problem string `json:"problem,omitempty"`
}

func (*params) Syntax() string { return "object, or string of YAML" }

func (p *params) DecodeValue(v cty.Value) error {
	switch t := v.Type(); {
	case t == cty.String:
		encoded, err := yamlToJSON(v.AsString())
		if err != nil {
			*p = params{Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
			return nil
		}
		return p.read(encoded)
	case t.IsObjectType() || t.IsMapType():
		encoded, err := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
		if err != nil {
			return err
		}
		return p.read(encoded)
	}
	return fmt.Errorf("an object or a string of YAML is required, not %s", v.Type().FriendlyName())
}

func (p *params) read(encoded []byte) error {
	*p = params{Values: map[string]any{}}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err := decoder.Decode(&p.Values)
	maps.DeleteFunc(p.Values, func(_ string, value any) bool { return value == nil })
	return err
}

func yamlToJSON(text string) ([]byte, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return []byte("{}"), nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more than one document")
	}
	if root := document.Content[0]; root.ShortTag() == "!!null" {
		return []byte("{}"), nil
	} else if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: attributes are written as "name: value"`, root.Line)
	}
	keepAsText(&document)
	var values map[string]any
	if err := document.Decode(&values); err != nil {
		return nil, err
	}
	return json.Marshal(values)
}

// keepAsText leaves dates and keys as they are written, which is how Puppet wants them.
func keepAsText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.ShortTag() != "!!merge"
		if child.Kind == yaml.ScalarNode && (isKey || child.ShortTag() == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepAsText(child)
	}
}

// check returns what is wrong with the attributes before Puppet sees them.
func (p params) check(run resource.Run, argument string) error {
	switch {
	case p.Problem != "" && run.Info().IsSensitive(argument):
		return fmt.Errorf("%s is not valid YAML; the reason is hidden, since the value is sensitive", argument)
	case p.Problem != "":
		return fmt.Errorf("%s is not valid YAML: %s", argument, p.Problem)
	}
	for _, edge := range [][2]string{{"require", "depends_on"}, {"before", "depends_on"}, {"subscribe", "refresh_on"}, {"notify", "notify"}} {
		if _, set := p.Values[edge[0]]; set {
			return fmt.Errorf("%s cannot hold %q, since Puppet sees each pippet alone: use %s on the block", argument, edge[0], edge[1])
		}
	}
	return nil
}

// texts returns an attribute that is a string, or the strings in one that is a list.
func (p params) texts(name string) (texts []string) {
	list, ok := p.Values[name].([]any)
	if !ok {
		list = []any{p.Values[name]}
	}
	for _, element := range list {
		if text, ok := element.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func (p params) text(name string) string {
	text, _ := p.Values[name].(string)
	return text
}
