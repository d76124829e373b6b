package schedule

import (
	"testing"
	"time"

	"example.com/weft/internal/store"
)

func FuzzTheNextOccurrenceIsLater(f *testing.F) {
	f.Add("30 2 * * *", uint32(1804990000))
	f.Add("*/20 * 14 3 sun", uint32(1825560000))
	f.Add("@every 1h", uint32(0))
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		after := time.Unix(int64(seconds), 0)
		if next, err := nextAfter(store.Job{Cron: expression, Zone: "America/New_York"}, after); err == nil && !next.IsZero() && !next.After(after) {
			t.Errorf("%q after %v gives %v", expression, after, next)
		}
	})
}

func FuzzATimeReadsBackTheSame(f *testing.F) {
	f.Add("2027-03-14 02:30")
	f.Add("2027-11-07t01:30:00+0700")
	zone := zoneOf(store.Job{Zone: "America/New_York"})
	f.Fuzz(func(t *testing.T, written string) {
		at, err := parseTime(written, zone)
		if year := at.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if again, err := parseTime(at.UTC().Format(time.RFC3339Nano), zone); err != nil || !again.Equal(at) {
			t.Errorf("%q is %v, and then %v (%v)", written, at, again, err)
		}
	})
}
