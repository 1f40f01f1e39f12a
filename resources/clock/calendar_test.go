package clock

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/engine/resource"
)

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCalendarNext(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, moments string }{
		{"daily", "@daily", "UTC", "2026-01-01T12:00:00Z 2026-01-02T00:00:00Z 2026-01-03T00:00:00Z"},
		{"Sunday as 7", "0 0 * * 6-7", "UTC", "2026-01-01T00:00:00Z 2026-01-03T00:00:00Z 2026-01-04T00:00:00Z 2026-01-10T00:00:00Z"},
		{"leap day", "0 0 29 2 *", "Europe/Berlin", "2026-01-01T00:00:00Z 2028-02-29T00:00:00+01:00 2032-02-29T00:00:00+01:00"},
		{"end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-30T13:00:00Z 2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"skipped time", "15,30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z 2026-03-29T03:00:00+02:00 2026-03-30T02:15:00+02:00"},
		{"repeated time", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z 2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"},
		{"within the repeat", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:10:00+01:00 2026-10-26T02:30:00+01:00"},
		{"hourly in spring", "30 * * * *", "Europe/Berlin", "2026-03-29T01:30:00+01:00 2026-03-29T03:30:00+02:00"},
		{"hourly in autumn", "@hourly", "Europe/Berlin", "2026-10-25T01:30:00+02:00 2026-10-25T02:00:00+02:00 2026-10-25T02:00:00+01:00 2026-10-25T03:00:00+01:00"},
		{"skipped midnight", "@daily", "America/Sao_Paulo", "2018-11-03T12:00:00Z 2018-11-04T01:00:00-02:00 2018-11-05T00:00:00-02:00"},
		{"skipped day", "0 9 * * *", "Pacific/Apia", "2011-12-29T10:00:00-10:00 2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := time.LoadLocation(c.zone); err != nil {
				t.Skip("needs tzdata")
			}
			calendar, err := newCalendar(c.cron, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			moments := strings.Fields(c.moments)
			for i, want := range moments[1:] {
				if got := calendar.next(moment(t, moments[i])).Format(time.RFC3339); got != want {
					t.Errorf("after %s got %s, want %s", moments[i], got, want)
				}
			}
		})
	}
}

func TestValidateBlamesAnArgument(t *testing.T) {
	for want, r := range map[string]resource.Validator{
		"cron: only one of":             &timer{Interval: new(time.Hour), Cron: "@daily"},
		"interval: it must be at least": &timer{Interval: new(time.Duration(0))},
		"time_zone: it goes with cron":  &timer{Interval: new(time.Hour), TimeZone: "UTC"},
		`time_zone: "Mars/Base" is not`: &timer{Cron: "@daily", TimeZone: "Mars/Base"},
		"expected exactly 5 fields":     &timer{Cron: "* * * * * *"},
		"above maximum":                 &timer{Cron: "60 * * * *"},
		"never comes":                   &timer{Cron: "0 0 30 2 *"},
		"use interval":                  &timer{Cron: "@every 1h"},
		"goes in time_zone":             &timer{Cron: "TZ=UTC"},
		"cron: it needs a duration":     &reading{Cron: "@daily"},
		"duration: it goes with cron":   &reading{Interval: new(time.Hour), Duration: time.Hour},
	} {
		err := r.Validate()
		if _, located := errors.AsType[*resource.ArgumentError](err); !located || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an argument's error with %q", err, want)
		}
	}
}
