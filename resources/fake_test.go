package resources_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/resource/resourcetest"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/resources"
	"github.com/tend/tend/resources/internal/conformance"
)

// The kind that asks the most of a run shows that the fake can stand in for the engine.
func TestFileWorksWithTheFake(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "motd"), []byte("old"), 0o640); err != nil {
		t.Fatal(err)
	}
	kinds := resources.Kinds()
	file := kinds[slices.IndexFunc(kinds, func(k *resource.Kind) bool { return k.ID() == "file" })].New()
	schema.Of(file).SetDefaults(file)
	for name, value := range map[string]string{"path": "motd", "content": "new", "mode": "0600"} {
		if _, err := schema.Of(file).Field(name).Set(file, cty.StringVal(value), dir); err != nil {
			t.Fatal(err)
		}
	}
	before, after := conformance.Tree(dir), map[string]string{"motd": "600 new"}
	expect := func(step string, changed bool, tree map[string]string) func(resourcetest.Result, error) {
		return func(result resourcetest.Result, err error) {
			if got := conformance.Tree(dir); err != nil || result.Changed != changed || !maps.Equal(got, tree) {
				t.Fatalf("%s: got %+v, %v and %q", step, result, err, got)
			}
		}
	}
	var fake resourcetest.Fake
	expect("plan", true, before)(fake.Plan(t.Context(), file))
	expect("apply", true, after)(fake.Apply(t.Context(), file))
	expect("second apply", false, after)(fake.Apply(t.Context(), file))
	expect("revert", true, before)(fake.Revert(t.Context(), file))
}
