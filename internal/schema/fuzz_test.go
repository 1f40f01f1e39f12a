package schema

import (
	"bytes"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

func wantStorable(t *testing.T, s *sample) {
	stored, err := MarshalAll(s)
	if err != nil {
		t.Fatal(err)
	}
	var read sample
	err = Unmarshal(stored, &read)
	if again, _ := MarshalAll(&read); err != nil || !bytes.Equal(again, stored) {
		t.Fatalf("%s is read as %s: %v", stored, again, err)
	}
}

// vastNumber matches what the language refuses before a value gets here.
var vastNumber = regexp.MustCompile(`[eEpP][-+]?\d{4}`)

// FuzzSet gives a value, written as JSON, to every field.
func FuzzSet(f *testing.F) {
	for _, seed := range []string{`"../a"`, `"1h"`, `2`, `["a", 1, null]`, `{"port": "80", "proto": null}`, `[{"port": 1}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value ctyjson.SimpleJSONValue
		if vastNumber.Match(data) || value.UnmarshalJSON(data) != nil {
			return
		}
		for _, field := range Of(sample{}).Fields {
			var s sample
			if _, err := field.Set(&s, value.Value, "/module"); err != nil {
				continue
			}
			wantStorable(t, &s)
			if s.Path != "" && (!filepath.IsAbs(s.Path) || filepath.Clean(s.Path) != s.Path) {
				t.Fatalf("the path is %q", s.Path)
			}
		}
	})
}

func FuzzStoredArguments(f *testing.F) {
	f.Add([]byte(`{"path":"/a","force":false,"wait":5,"env":{"a":"b"},"rule":[{"Port":1}],"any":{"value":{"a":[1]},"type":["object",{"a":["set","number"]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s := new(sample); !vastNumber.Match(data) && Unmarshal(data, s) == nil {
			wantStorable(t, s)
		}
	})
}

// FuzzSource covers what "tend import" prints.
func FuzzSource(f *testing.F) {
	f.Add("EOT\n  ${a} %{b}\n")
	f.Add("$${~\x1b\"\\")
	f.Fuzz(func(t *testing.T, content string) {
		source, err := Of(sample{}).Field("content").Source(&sample{Content: content}, false)
		if err != nil || content == "" {
			return
		}
		file, problems := hclsyntax.ParseConfig(hclwrite.Format([]byte(source)), "", hcl.InitialPos)
		if problems != nil {
			t.Fatalf("%q: %v", source, problems)
		}
		if value, problems := file.Body.(*hclsyntax.Body).Attributes["content"].Expr.Value(nil); problems != nil || value.AsString() != content {
			t.Fatalf("%q reads as %#v: %v", source, value, problems)
		}
	})
}
