package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/term"
)

// Value returns a JSON value as HCL would spell it.
func Value(encoded json.RawMessage) string {
	var value ctyjson.SimpleJSONValue
	if err := value.UnmarshalJSON(encoded); err != nil {
		return Text(string(encoded))
	}
	return Text(string(hclwrite.Format([]byte(formatValue(value.Value)))))
}

// formatValue differs from hclwrite in giving each element of a list a line of its own
// once one of them needs several.
func formatValue(value cty.Value) string {
	if value.IsNull() || !value.CanIterateElements() || value.LengthInt() == 0 {
		return string(hclwrite.TokensForValue(value).Bytes())
	}
	var parts []string
	for key, element := range value.Elements() {
		switch {
		case key.Type() != cty.String:
			parts = append(parts, formatValue(element))
		case hclsyntax.ValidIdentifier(key.AsString()):
			parts = append(parts, key.AsString()+" = "+formatValue(element))
		default:
			parts = append(parts, formatValue(key)+" = "+formatValue(element))
		}
	}
	if value.Type().IsObjectType() {
		return "{\n" + strings.Join(parts, "\n") + "\n}"
	}
	if line := strings.Join(parts, ", "); !strings.Contains(line, "\n") {
		return "[" + line + "]"
	}
	return "[\n" + strings.Join(parts, ",\n") + ",\n]"
}

// Raw writes a string, number or bool with nothing around it. Only a terminal is
// spared its control characters.
func Raw(out *os.File, encoded json.RawMessage) error {
	text := string(encoded)
	switch {
	case strings.HasPrefix(text, `"`):
		if err := json.Unmarshal(encoded, &text); err != nil {
			return err
		}
	case text == "null" || strings.IndexAny(text, "[{") == 0:
		return errors.New("--raw prints only a string, a number or a bool: use --json for this value")
	}
	return verbatim(out, text)
}

// Line is [Raw] for a text, which it ends with a newline unless that has one.
func Line(out *os.File, text string) error {
	return verbatim(out, strings.TrimSuffix(text, "\n")+"\n")
}

func verbatim(out *os.File, text string) error {
	if term.IsTerminal(int(out.Fd())) {
		text = Text(text)
	}
	_, err := out.WriteString(text)
	return err
}

// JSON writes a value on one line, with every character escaped that a terminal
// would obey.
func JSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	safe := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && isControl(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	_, err := w.Write(safe)
	return err
}

// Gather writes JSON events as one value: the fields of the last, which sums a run
// up, with the others in "events". With no events it writes nothing.
func Gather(w io.Writer, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	events := bytes.Split(bytes.TrimSpace(lines), []byte("\n"))
	last := bytes.TrimSuffix(events[len(events)-1], []byte("}"))
	_, err := fmt.Fprintf(w, "%s,\"events\":[%s]}\n", last, bytes.Join(events[:len(events)-1], []byte(",")))
	return err
}
