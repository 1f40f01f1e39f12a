package lines

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyEditHoldsAndIsUndoneToTheByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "\n", "b\r\n", "key=1\n", "key=\xe9\r\n", "}\n"})).Draw(t, "lines")
		content := strings.Join(pieces, "") + rapid.SampledFrom([]string{"", "a", "key=2"}).Draw(t, "last")
		rule := Rule{
			Find: Where(func(line string) bool { return strings.HasPrefix(line, "key=") }),
			Want: rapid.SampledFrom([][]string{nil, {"key=new"}, {"key=x", "key=y"}}).Draw(t, "want"),
		}
		find := func(content string) (*Text, []int) {
			text, err := Parse(content)
			if err != nil || text.String() != content {
				t.Fatalf("%q is not read whole: %v", content, err)
			}
			found, _ := text.Find(rule)
			return text, found
		}
		text, found := find(content)
		stored, _ := json.Marshal(text.Remember(found))
		text.Enforce(rule, found)

		text, found = find(text.String())
		if !slices.Equal(text.Lines(found), rule.Want) {
			t.Fatalf("the rule does not hold in %q", text)
		}
		var was Original
		if err := json.Unmarshal(stored, &was); err != nil {
			t.Fatal(err)
		}
		text.Restore(was, found)
		if text.String() != content {
			t.Fatalf("%q came back as %q", content, text)
		}
	})
}

func TestRemovedLineReturnsBesideItsNeighbours(t *testing.T) {
	before, _ := Parse("[a]\nx\n\n[b]\nx\ngone\n\n[c]\nx\n")
	after, _ := Parse("new\nnew\nnew\n[a]\nx\n\n[b]\nx\n\n[c]\nx\n")
	after.Restore(before.Remember([]int{5}), nil)
	if want := "new\nnew\nnew\n" + before.String(); after.String() != want {
		t.Errorf("got %q, want %q", after, want)
	}
}

func TestCarriageReturnsAloneAreNotTakenForOneLine(t *testing.T) {
	if _, err := Parse("a=1\rb=2\r"); err == nil || !strings.Contains(err.Error(), "carriage returns") {
		t.Errorf("got %v", err)
	}
}
