package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"example.com/weft/internal/store"
)

func zoneOf(job store.Job) *time.Location {
	if zone, err := time.LoadLocation(job.Zone); err == nil {
		return zone
	}
	return time.UTC
}

// nextAfter returns a job's first occurrence after a time, or the zero time.
func nextAfter(job store.Job, after time.Time) (time.Time, error) {
	switch {
	case job.Every > 0:
		every := time.Duration(job.Every) * time.Second
		return job.Created.Add((max(after.Sub(job.Created), 0)/every + 1) * every), nil
	case job.Cron == "" && job.At.After(after):
		return job.At, nil
	case job.Cron == "":
		return time.Time{}, nil
	}
	fields := strings.Fields(job.Cron)
	named := len(fields) == 1 && strings.HasPrefix(job.Cron, "@")
	if !named && len(fields) != 5 {
		return time.Time{}, errors.New(`cron_expr has five fields, such as "0 9 * * mon-fri"`)
	}
	// Either day field may match, as in every cron.
	schedule, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).Parse("CRON_TZ=UTC " + job.Cron)
	if err != nil {
		return time.Time{}, fmt.Errorf("cron_expr %q: %w", job.Cron, err)
	}
	zone := zoneOf(job)
	// What runs every hour follows the hours that pass, so a change of clocks neither skips nor doubles it.
	if job.Cron == "@hourly" || !named && fields[1] == "*" {
		_, offset := after.In(zone).Zone()
		_, change := after.In(zone).ZoneBounds()
		next := schedule.Next(wall(after.In(zone)))
		if at := next.Add(-time.Duration(offset) * time.Second); next.IsZero() {
			return next, nil
		} else if change.IsZero() || at.Before(change) {
			return at, nil
		}
		if first := schedule.Next(wall(change).Add(-time.Second)); first.Equal(wall(change)) {
			return change, nil
		}
		return nextAfter(job, change)
	}
	// The rest follows the clock on the wall, on which each time of day comes once.
	for next := schedule.Next(wall(after.In(zone))); !next.IsZero(); next = schedule.Next(next) {
		if at := instant(next, zone); at.After(after) {
			return at, nil
		}
	}
	return time.Time{}, nil
}

// wall is what a clock on the wall shows at t, as a time in UTC.
func wall(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.UTC)
}

// instant is the first moment at which the zone's clocks show that time or, if they jump over it, the moment of the jump.
func instant(shown time.Time, zone *time.Location) time.Time {
	before := shown.Add(-26 * time.Hour).In(zone)
	for _, near := range []time.Time{before, shown.Add(26 * time.Hour).In(zone)} {
		_, offset := near.Zone()
		if at := shown.Add(-time.Duration(offset) * time.Second).In(zone); wall(at).Equal(shown) {
			return at
		}
	}
	_, jump := before.ZoneBounds()
	return jump
}

// parseTime reads RFC 3339, or a local time or date without an offset.
func parseTime(written string, zone *time.Location) (time.Time, error) {
	written = strings.Replace(strings.ToUpper(strings.TrimSpace(written)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, written); err == nil {
			return at, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if shown, err := time.Parse(layout, written); err == nil {
			return instant(shown, zone), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date with a time, such as 2026-03-14T19:26", written)
}

// spell writes a time so that its zone cannot be mistaken.
func spell(at time.Time, zone *time.Location) string {
	layout := "Mon 2006-01-02 15:04"
	if at.Second() != 0 {
		layout += ":05"
	}
	return strings.TrimSuffix(at.In(zone).Format(layout+" -07:00 ")+zone.String(), " Local")
}
