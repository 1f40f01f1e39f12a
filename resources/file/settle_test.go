package file

import (
	"testing"
	"testing/synctest"
)

func TestDataCaughtInASaveIsReadAgain(t *testing.T) {
	holding := func(text string) dataOutputs { return dataOutputs{Exists: true, Content: &text} }
	for name, c := range map[string]struct {
		justChanged bool
		first       dataOutputs
		want        string
	}{
		"truncated":            {true, holding(""), "saved"},
		"removed":              {true, dataOutputs{}, "saved"},
		"whole":                {true, holding("first"), "first"},
		"empty from the start": {false, holding(""), ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			next := c.first
			got, err := readSettled(c.justChanged, func() (now dataOutputs, _ error) {
				now, next = next, holding("saved")
				return now, nil
			})
			if err != nil || !got.Exists || *got.Content != c.want {
				t.Errorf("%s: got %+v and %v, want %q", name, got, err, c.want)
			}
		})
	}
}
