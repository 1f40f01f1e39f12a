package funcs

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// TestAgainstOpenTofu compares value, type and sensitivity, or that both fail.
func TestAgainstOpenTofu(t *testing.T) {
	tofu, err := exec.LookPath("tofu")
	if err != nil {
		t.Skip("tofu (OpenTofu) is not on PATH")
	}
	w, expressions := newWorld(t), corpus(t)
	wrap := func(expression string) string {
		return fmt.Sprintf(`try({ value = %s, sensitive = issensitive(%[1]s) }, "error")`, expression)
	}
	var program strings.Builder
	for i, expression := range expressions {
		fmt.Fprintf(&program, "output \"e%d\" {\n  sensitive = true\n  value = %s\n}\n", i, wrap(expression))
	}
	w.write(t, "main.tf", program.String())
	runTofu(t, tofu, w.dir, "apply", "-auto-approve", "-input=false", "-no-color")
	var outputs map[string]struct{ Type, Value json.RawMessage }
	if err := json.Unmarshal(runTofu(t, tofu, w.dir, "output", "-json"), &outputs); err != nil {
		t.Fatal(err)
	}
	for i, expression := range expressions {
		output := outputs[fmt.Sprint("e", i)]
		got, _ := w.value(t, wrap(expression)).UnmarkDeep()
		if got, want := describe(t, got), compact(t, output.Value)+" of type "+compact(t, output.Type); got != want {
			t.Errorf("%s\n  tend: %s\n  tofu: %s", expression, got, want)
		}
	}
}

func runTofu(t *testing.T, tofu, dir string, args ...string) []byte {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), tofu, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, []string{"HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1"}
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("tofu %s: %v\n%s", args[0], err, &stderr)
	}
	return stdout
}

func describe(t *testing.T, v cty.Value) string {
	value, err := ctyjson.Marshal(v, v.Type())
	if err != nil {
		return err.Error()
	}
	ty, err := ctyjson.MarshalType(v.Type())
	if err != nil {
		return err.Error()
	}
	return compact(t, value) + " of type " + compact(t, ty)
}

func compact(t *testing.T, message json.RawMessage) string {
	compacted, err := json.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return string(compacted)
}
