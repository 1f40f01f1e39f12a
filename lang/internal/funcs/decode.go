package funcs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tend/tend/lang/internal/source"
)

// decoder drops a BOM. Each of the formats takes CRLF by itself.
func decoder(decode func(string) (cty.Value, error)) builtin {
	return strict(anyType, func(args []cty.Value) (cty.Value, error) {
		return decode(strings.TrimPrefix(args[0].AsString(), source.BOM))
	}, cty.String)
}

func decodeCSV(s string) (cty.Value, error) { return stdlib.CSVDecode(cty.StringVal(s)) }

// decodeJSON reads the text once; go-cty reads it again for each level of nesting.
func decodeJSON(s string) (cty.Value, error) {
	reader := json.NewDecoder(strings.NewReader(s))
	reader.UseNumber()
	var data any
	if err := reader.Decode(&data); err != nil {
		return cty.NilVal, jsonError(s, err)
	}
	if strings.Trim(s[reader.InputOffset():], " \t\r\n") != "" {
		return cty.NilVal, safef("there is more text after the JSON value")
	}
	return jsonValue(data, 0)
}

const errNotJSON = safeError("the text is not valid JSON")

func jsonError(s string, err error) error {
	syntax, located := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return safef("%s: it is empty", errNotJSON)
	case located && strings.Contains(err.Error(), "exceeded max depth"):
		return errTooDeep
	case located:
		line := 1 + strings.Count(s[:max(syntax.Offset-1, 0)], "\n")
		return fmt.Errorf("%w: line %d: %w", errNotJSON, line, err)
	}
	return fmt.Errorf("%w: %w", errNotJSON, err)
}

func jsonValue(data any, depth int) (cty.Value, error) {
	switch data := data.(type) {
	case bool:
		return cty.BoolVal(data), nil
	case string:
		return cty.StringVal(data), nil
	case json.Number:
		return jsonNumber(string(data))
	case []any:
		return jsonArray(data, depth+1)
	case map[string]any:
		return jsonObject(data, depth+1)
	}
	return cty.NullVal(anyType), nil
}

func jsonNumber(digits string) (cty.Value, error) {
	if len(digits) > maxBinaryExponent {
		return cty.NilVal, errOutOfRange
	}
	number, err := cty.ParseNumberVal(digits)
	if err != nil {
		return cty.NilVal, errOutOfRange
	}
	return number, CheckMagnitude(number)
}

func jsonArray(items []any, depth int) (_ cty.Value, err error) {
	if depth > maxNesting {
		return cty.NilVal, errTooDeep
	}
	elements := make([]cty.Value, len(items))
	for i, item := range items {
		if elements[i], err = jsonValue(item, depth); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.TupleVal(elements), nil
}

func jsonObject(members map[string]any, depth int) (_ cty.Value, err error) {
	if depth > maxNesting {
		return cty.NilVal, errTooDeep
	}
	attributes := make(map[string]cty.Value, len(members))
	for name, member := range members {
		if attributes[name], err = jsonValue(member, depth); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.ObjectVal(attributes), nil
}
