package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// span is a duration that may be given in days.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "0"
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, notDays := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); notDays == nil && strings.HasSuffix(text, "d") {
		d, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || d < 0 {
		return errors.New("it is no length of time, such as 30m, 12h or 90d")
	}
	*s = span(d)
	return nil
}

// moment is a flag for a time in the past.
type moment time.Time

func (*moment) Type() string { return "time" }

func (*moment) String() string { return "" }

func (m *moment) Set(text string) error {
	var ago span
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	return fmt.Errorf("it takes how long ago, such as 90m or 2d, or a time, such as %q", time.Now().Format(time.DateTime))
}
