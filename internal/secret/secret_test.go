package secret

import (
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestStrings(t *testing.T) {
	text := cty.StringVal
	for _, test := range []struct {
		value cty.Value
		want  []string
	}{
		{text("public"), nil},
		{text("a").Mark(Mark), []string{"a"}},
		{cty.NumberFloatVal(1234.5).Mark(Mark), []string{"1234.5"}},
		{cty.True.Mark(Mark), nil},
		{cty.UnknownVal(cty.List(cty.String)).Mark(Mark), nil},
		{cty.NullVal(cty.String).Mark(Mark), nil},
		{cty.ListVal([]cty.Value{text("public"), text("a").Mark(Mark)}), []string{"a"}},
		{cty.ObjectVal(map[string]cty.Value{"x": cty.SetVal([]cty.Value{text("a"), text("b")})}).Mark(Mark), []string{"a", "b"}},
	} {
		if got := Strings(test.value); !slices.Equal(got, test.want) {
			t.Errorf("Strings(%#v) = %q, want %q", test.value, got, test.want)
		}
	}
}

func TestScrub(t *testing.T) {
	for _, test := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"none", nil, "plain", "plain"},
		{"every one", []string{"hunter2"}, "hunter2, hunter2", "*, *"},
		{"longest first", []string{"pass", "password"}, "password pass", "* *"},
		{"trimmed", []string{"token\n"}, "got token.", "got *."},
		{"quoted", []string{`pa"ss`}, `got "pa\"ss"`, `got "*"`},
		{"quoted, and the trimmed form of another", []string{`pa"ss `, `pa"ss`}, `"pa\"ss"`, `"*"`},
		{"too short", []string{"a", ""}, "banana", "banana"},
		{"part of the placeholder", []string{"sensitive", "hunter2"}, "hunter2", "*"},
	} {
		var s Scrubber
		for _, secret := range test.secrets {
			s.Add(secret)
			s.Scrub("a secret may be added after a use")
		}
		if got, want := s.Scrub(test.text), strings.ReplaceAll(test.want, "*", Placeholder); got != want {
			t.Errorf("%s: got %q, want %q", test.name, got, want)
		}
	}
}
