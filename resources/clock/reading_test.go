package clock

import (
	"fmt"
	"testing"
	"time"
)

func TestIntervalHoldsStill(t *testing.T) {
	r := &reading{Interval: new(15 * time.Minute)}
	for _, now := range []string{"2026-05-01T10:15:00Z", "2026-05-01T12:29:59.999+02:00"} {
		shown, until, err := r.at(moment(t, now))
		if err != nil || *shown.Time != "2026-05-01T10:15:00Z" || *shown.Unix != 1777630500 || shown.Active != nil {
			t.Errorf("at %s got %s and %d, %v", now, *shown.Time, *shown.Unix, err)
		}
		if !until.Equal(moment(t, "2026-05-01T10:30:00Z")) {
			t.Errorf("at %s it holds until %s", now, until)
		}
	}
}

func TestWindow(t *testing.T) {
	hour := func(text *string) int { return moment(t, *text).Hour() }
	for _, c := range []struct {
		duration  time.Duration
		now, want string
	}{
		{2 * time.Hour, "05:59:59", "active false, 6 to 8, next 6, until 6"},
		{2 * time.Hour, "06:00:00", "active true, 6 to 8, next 12, until 8"},
		{2 * time.Hour, "07:59:59", "active true, 6 to 8, next 12, until 8"},
		{2 * time.Hour, "08:00:00", "active false, 12 to 14, next 12, until 12"},
		{7 * time.Hour, "11:00:00", "active true, 6 to 13, next 12, until 12"},
		{7 * time.Hour, "13:00:00", "active true, 12 to 19, next 18, until 18"},
	} {
		r := &reading{Cron: "0 */6 * * *", Duration: c.duration, TimeZone: "UTC"}
		shown, until, err := r.at(moment(t, "2026-05-01T"+c.now+"Z"))
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("active %t, %d to %d, next %d, until %d", *shown.Active, hour(shown.Start), hour(shown.End), hour(shown.Next), until.Hour())
		if got != c.want {
			t.Errorf("for %s at %s got %q, want %q", c.duration, c.now, got, c.want)
		}
	}
}
