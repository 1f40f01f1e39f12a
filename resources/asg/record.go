package asg

import (
	"fmt"
	"time"
)

// record is what a roll leaves on the group, so that any tend can finish it.
type record struct {
	// sizes are those to return to.
	sizes sizes
	// surge is the most that the roll adds to the desired capacity. The rest is a policy's.
	surge int32
	// cutoff, if set, has all instances replaced that were launched until then.
	// Their ids would not fit in a tag.
	cutoff time.Time
	// began is the last launch before the roll.
	began time.Time
}

const recordFormat = "min=%d max=%d desired=%d surge=%d cutoff=%d began=%d"

func (r record) String() string {
	return fmt.Sprintf(recordFormat, r.sizes.min, r.sizes.max, r.sizes.desired, r.surge, toMillis(r.cutoff), toMillis(r.began))
}

// parseRecord returns nil for no text. The last field may be missing.
func parseRecord(text string) (*record, error) {
	if text == "" {
		return nil, nil
	}
	var s sizes
	var surge int32
	var cutoff, began int64
	fields, _ := fmt.Sscanf(text, recordFormat, &s.min, &s.max, &s.desired, &surge, &cutoff, &began)
	if fields < 5 || surge < 0 || s.min < 0 || s.desired < s.min || s.desired > s.max {
		return nil, fmt.Errorf("the group's tag %s should hold its sizes from before a roll, but is %q: set the sizes by hand and remove the tag", rollTag, text)
	}
	return &record{s, surge, fromMillis(cutoff), fromMillis(began)}, nil
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMilli(n)
}
