package funcs

import (
	"fmt"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func timeEntries() []entry {
	return []entry{
		{"formatdate(format, time)", `An RFC 3339 time in a layout such as "YYYY-MM-DD hh:mm".`, std(stdlib.FormatDateFunc)},
		{"timeadd(time, duration)", `An RFC 3339 time moved by a duration such as "-1h30m".`, std(stdlib.TimeAddFunc)},
		{"timecmp(a, b)", "-1, 0 or 1 as the RFC 3339 time a is before, at or after b.", strict(cty.Number, timeCompare, cty.String)},
	}
}

func timeCompare(args []cty.Value) (_ cty.Value, err error) {
	var times [2]time.Time
	for i, arg := range args {
		times[i], err = time.Parse(time.RFC3339, arg.AsString())
		if err != nil {
			return cty.NilVal, argError{i, fmt.Errorf("%q is %w", arg.AsString(), errNotTime)}
		}
	}
	return cty.NumberIntVal(int64(times[0].Compare(times[1]))), nil
}

const errNotTime = safeError("not an RFC 3339 time such as 2030-01-31T12:00:00Z")
