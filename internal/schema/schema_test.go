package schema

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
)

type shout string

func (*shout) Syntax() string { return "shout" }

func (s *shout) DecodeValue(v cty.Value) error {
	if v.Type() != cty.String {
		return errors.New("it cannot be shouted")
	}
	*s = shout(strings.ToUpper(v.AsString()))
	return nil
}

type rule struct {
	Port  int    `tend:"port,required"`
	Proto string `tend:"proto" default:"tcp"`
}

type sample struct {
	Path    string            `tend:"path,required,path" doc:"Where."`
	Paths   []string          `tend:"paths,path"`
	State   string            `tend:"state" default:"present" oneof:"present,absent"`
	Force   *bool             `tend:"force"`
	Count   int               `tend:"count" default:"2"`
	Wait    time.Duration     `tend:"wait"`
	Env     map[string]string `tend:"env"`
	Shouts  []shout           `tend:"shouts"`
	Limit   *rule             `tend:"limit"`
	Rules   []rule            `tend:"rule,block"`
	Content string            `tend:"content,bulk"`
	Any     cty.Value         `tend:"any,bulk"`
	Helper  string
}

type attributes = map[string]cty.Value

var text, number = cty.StringVal, cty.NumberIntVal

func tuple(values ...cty.Value) cty.Value { return cty.TupleVal(values) }

func TestSet(t *testing.T) {
	for _, test := range []struct {
		field string
		value cty.Value
		want  sample
		seen  cty.Value // by a reference to the argument
	}{
		{"path", text("a/../b"), sample{Path: "/module/b"}, text("/module/b")},
		{"path", text("/etc//motd/"), sample{Path: "/etc/motd"}, text("/etc/motd")},
		{"path", cty.DynamicVal, sample{}, cty.UnknownVal(cty.String)},
		{"paths", tuple(text("a")), sample{Paths: []string{"/module/a"}}, cty.ListVal([]cty.Value{text("/module/a")})},
		{"state", cty.NullVal(cty.DynamicPseudoType), sample{}, text("present")},
		{"force", text("false"), sample{Force: new(false)}, cty.False},
		{"force", cty.NullVal(cty.Bool), sample{}, cty.NullVal(cty.Bool)},
		{"count", text("7"), sample{Count: 7}, number(7)},
		{"wait", text("1m30s"), sample{Wait: 90 * time.Second}, text("1m30s")},
		{"env", cty.ObjectVal(attributes{"N": number(1)}), sample{Env: map[string]string{"N": "1"}}, cty.MapVal(attributes{"N": text("1")})},
		{"shouts", tuple(text("hey")), sample{Shouts: []shout{"HEY"}}, tuple(text("hey"))},
		{"limit", cty.ObjectVal(attributes{"port": number(80)}), sample{Limit: &rule{80, "tcp"}}, cty.ObjectVal(attributes{"port": number(80)})},
		{"any", tuple(cty.True), sample{Any: tuple(cty.True)}, tuple(cty.True)},
	} {
		var got sample
		seen, err := Of(&got).Field(test.field).Set(&got, test.value, "/module")
		if err != nil || !reflect.DeepEqual(got, test.want) || !seen.RawEquals(test.seen) {
			t.Errorf("%s = %#v gives %+v, %#v, %v", test.field, test.value, got, seen, err)
		}
	}
}

func TestSetRefuses(t *testing.T) {
	for _, test := range []struct {
		field string
		value cty.Value
		want  string
	}{
		{"path", cty.NullVal(cty.String), "a value is required"},
		{"path", text(""), "cannot be empty"},
		{"path", text("a\x00"), "NUL"},
		{"path", text("~/a"), "pathexpand"},
		{"path", cty.UnknownVal(cty.List(cty.String)), "string required"},
		{"paths", tuple(cty.NullVal(cty.String)), "an element is null"},
		{"state", text("gone"), `one of "present", "absent", not "gone"`},
		{"count", cty.NumberFloatVal(1.5), "a whole number"},
		{"count", cty.NumberFloatVal(1e30), "a whole number"},
		{"count", cty.PositiveInfinity, "a whole number"},
		{"wait", number(5), "is not a duration"},
		{"wait", text("-1s"), "is not a duration"},
		{"env", cty.MapVal(attributes{"A": cty.NullVal(cty.String)}), `"A": an element is null`},
		{"shouts", text("hey"), "a list is required"},
		{"shouts", tuple(cty.True), "cannot be shouted"},
		{"limit", text("80"), "an object is required"},
		{"limit", cty.EmptyObjectVal, `"port": a value is required`},
		{"limit", cty.ObjectVal(attributes{"port": number(80), "prot": text("udp")}), `no attribute "prot", only "port", "proto"`},
	} {
		_, err := Of(sample{}).Field(test.field).Set(&sample{}, test.value, "/module")
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s = %#v gives %v, want %q", test.field, test.value, err, test.want)
		}
	}
}

func TestDescription(t *testing.T) {
	s := Of(sample{})
	var got []string
	for _, name := range s.Names() {
		got = append(got, name+" "+s.Field(name).Syntax())
	}
	want := []string{
		"path path", "paths list(path)", "state string", "force bool", "count number", "wait duration",
		"env map(string)", "shouts list(shout)", "limit object", "rule block", "content string", "any any",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the fields are %q", got)
	}
	if path, rules := s.Field("path"), s.Field("rule"); !path.Required || path.Doc != "Where." || !rules.Repeats || rules.Block != Of(rule{}) {
		t.Errorf("path is %+v and rule is %+v", path, rules)
	}
	if Of(nil).Field("path") != nil {
		t.Error("nil has a field")
	}
}

func TestDefaultsAndCopy(t *testing.T) {
	var got sample
	Of(got).SetDefaults(&got)
	Of(got).Field("path").Copy(&got, &sample{Path: "/a", Count: 9})
	if want := (sample{Path: "/a", State: "present", Count: 2}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestValue(t *testing.T) {
	source := sample{Path: "caf\xe9", Wait: time.Minute, Env: map[string]string{"A": "1"}, Rules: []rule{{80, "tcp"}}}
	for name, want := range (attributes{
		"path":  text("caf\uFFFD"),
		"paths": cty.ListValEmpty(cty.String),
		"force": cty.NullVal(cty.Bool),
		"wait":  text("1m0s"),
		"env":   cty.MapVal(attributes{"A": text("1")}),
		"rule":  cty.ListVal([]cty.Value{cty.ObjectVal(attributes{"port": number(80), "proto": text("tcp")})}),
		"any":   cty.NullVal(cty.DynamicPseudoType),
	}) {
		if got := Of(source).Field(name).Value(source); !got.RawEquals(want) {
			t.Errorf("%s is %#v, want %#v", name, got, want)
		}
	}
	for _, value := range []cty.Value{tuple(cty.True), cty.ObjectVal(attributes{"a": cty.True})} {
		if got := Of(source).Field("any").Value(sample{Any: value}); !got.RawEquals(value) {
			t.Errorf("%#v became %#v", value, got)
		}
	}
}

func TestMarshalKeepsAllButBulk(t *testing.T) {
	want := sample{Path: `/a"b`, Force: new(false), Wait: time.Second, Shouts: []shout{"A"}, Rules: []rule{{80, "tcp"}}}
	source := want
	source.Content, source.Any, source.Helper = "secret", cty.True, "injected"
	data, err := Marshal(&source)
	if err != nil || !strings.HasPrefix(string(data), `{"path":"/a\"b","force":false,`) {
		t.Fatalf("got %s, %v", data, err)
	}
	var got sample
	if err := Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %+v, %v", data, got, err)
	}
	if err := Unmarshal([]byte(`{"dropped":1,"count":"two"}`), &got); err == nil || !strings.HasPrefix(err.Error(), "count: ") {
		t.Errorf("a wrong type gives %v", err)
	}
}
