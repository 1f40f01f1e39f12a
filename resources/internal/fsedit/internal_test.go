package fsedit

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestLoadIsNotMisledBySize(t *testing.T) {
	h := hosttest.New(t)
	want, err := os.ReadFile("/proc/self/cmdline")
	h.Must(err)
	found, err := Locate("/proc/self/cmdline", false)
	h.Must(err)
	if got, whole, err := found.Load(SmallContent); got != string(want) || !whole || err != nil {
		t.Errorf("got %q, %t, %v; want %q", got, whole, err, want)
	}
	if _, whole, err := found.Load(1); whole || err != nil {
		t.Errorf("past the limit, got %t, %v", whole, err)
	}
	if !found.isKernelFile() {
		t.Error("it is not known for the kernel's")
	}
}

func TestMountIDsTellMountPoints(t *testing.T) {
	ids := map[string]string{}
	for _, path := range []string{"/", "/proc", "/proc/version"} {
		ids[path], _ = place{root: path}.mountID()
	}
	if ids["/"] == ids["/proc"] || ids["/proc"] != ids["/proc/version"] {
		t.Errorf("got %q", ids)
	}
}

func TestLongReadsEndWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	from, _ := job{ctx: ctx}.open(Literal("text"))
	cancel()
	if _, err := equalStreams(from, strings.NewReader("text")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDroppedAttributeIsNotConverging(t *testing.T) {
	h := hosttest.New(t)
	h.Write("f", "", 0o644)
	found, err := Locate(h.Path("f"), false)
	h.Must(err)
	pinned, err := found.pin()
	h.Must(err)
	defer pinned.release()
	if err := pinned.confirm(attributes{0o600, unset, unset}); !errors.Is(err, resource.ErrNotConverging) {
		t.Errorf("got %v", err)
	}
}

func TestCopiedACLIsNeverWiderThanTheMode(t *testing.T) {
	if got := aclWithMode([]byte(ACLFor(0o664)), 0o600); string(got) != ACLFor(0o600) {
		t.Errorf("got %x, want %x", got, ACLFor(0o600))
	}
}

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
		var m Mode
		err := m.DecodeValue(c.written)
		if err == nil && m.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%#v gave %s, %v; want %s", c.written, m, err, c.want)
		}
	}
}
