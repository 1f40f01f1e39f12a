package file

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/schema"
)

func TestModeSyntax(t *testing.T) {
	for _, c := range []struct {
		written cty.Value
		want    string
	}{
		{cty.StringVal("644"), "0644"},
		{cty.StringVal("0644"), "0644"},
		{cty.StringVal("4755"), "4755"},
		{cty.StringVal("000"), "0000"},
		{cty.NumberIntVal(644), `in quotes: "0644"`},
		{cty.NumberIntVal(4755), `in quotes: "4755"`},
		{cty.NumberIntVal(999), `in quotes: "0644"`},
		{cty.StringVal("u+x"), "not a mode"},
		{cty.StringVal("64"), "not a mode"},
		{cty.StringVal("17777"), "not a mode"},
		{cty.True, "not bool"},
	} {
		var m mode
		err := m.DecodeValue(c.written)
		if err == nil && m.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%#v gave %s, %v; want %s", c.written, m, err, c.want)
		}
	}
}

func TestValidateBlamesAnArgument(t *testing.T) {
	h := newHost(t)
	for _, c := range []struct {
		kind   string
		given  arguments
		blamed string
	}{
		{"file", arguments{"path": "a", "content": "", "source": "b"}, "source"},
		{"file", arguments{"path": "a", "content_base64": "!"}, "content_base64"},
		{"file", arguments{"path": "a", "content": "", "state": "absent"}, "content"},
		{"file", arguments{"path": "a", "follow": true, "state": "absent"}, "follow"},
		{"file", arguments{"path": "a", "validate": "true"}, "validate"},
		{"file", arguments{"path": "a", "validate": "printf %%s"}, "validate"},
		{"file", arguments{"path": "a", "source": "a"}, "source"},
		{"file", arguments{"path": "/"}, "path"},
		{"directory", arguments{"path": "/", "state": "absent"}, "state"},
		{"directory", arguments{"path": "/", "purge": true}, "purge"},
		{"directory", arguments{"path": "/", "recurse": true}, "recurse"},
		{"directory", arguments{"path": "a", "source": "a/b"}, "source"},
		{"directory", arguments{"path": "a/b", "source": "a"}, "source"},
		{"directory", arguments{"path": "a", "source": "ab"}, ""},
		{"symlink", arguments{"path": "a"}, "target"},
		{"symlink", arguments{"path": "a", "state": "absent"}, ""},
	} {
		err := h.declare(c.kind, c.given).Resource.(resource.Validator).Validate()
		blamed := ""
		if problem, ok := errors.AsType[*resource.ArgumentError](err); ok {
			blamed = problem.Argument
		}
		if blamed != c.blamed {
			t.Errorf("%s %v: got %v, want an error for %q", c.kind, c.given, err, c.blamed)
		}
	}
}

func TestUnknownPathClaimsNothing(t *testing.T) {
	for _, kind := range Kinds() {
		owned := kind.New().(resource.Claimer).Claims().Owns
		if kind.Name != "hostname" && slices.ContainsFunc(owned, func(c resource.Thing) bool { return c.Name != "" }) { // a host has one name
			t.Errorf("%s owns %v", kind.ID(), owned)
		}
	}
}

func TestEverythingIsDocumented(t *testing.T) {
	for _, kind := range Kinds() {
		for _, described := range []any{kind.New(), kind.Outputs} {
			for _, field := range schema.Of(described).Fields {
				if field.Doc == "" || kind.Doc == "" {
					t.Errorf("%s.%s has no documentation", kind.ID(), field.Name)
				}
			}
		}
	}
}
