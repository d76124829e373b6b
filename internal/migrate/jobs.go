package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/weft/internal/schedule"
	"example.com/weft/internal/store"
)

// A job is one of the source's, in Weft's terms.
type job struct {
	schedule.Request
	id, name string
	at       place
	// off says that the source had it disabled.
	off bool
	// anchor is a time at which a job with an interval is due.
	anchor time.Time
	// refusal says why it cannot be brought over.
	refusal string
}

// once gives a thing the same id in every run, and reports whether it is new.
func (r *run) once(kind, identity string, find func(id string) error) (id, mark string, fresh bool) {
	sum := digest(r.kind, r.Space, kind, identity)
	id, mark = fmt.Sprintf("%x", sum[:5]), ledgerKey(r.kind, r.Space, kind, identity)
	if err := find(id); errors.Is(err, store.ErrNotFound) && r.recorded(mark) == "" {
		return id, mark, r.ok(nil)
	} else if !errors.Is(err, store.ErrNotFound) && r.ok(err) {
		r.record(mark, id) // a run was cut short here
	}
	r.count(kind, false)
	return id, mark, false
}

// job stores a job, paused.
func (r *run) job(j job) {
	name := cmp.Or(j.name, j.id, j.Prompt, "a job")
	if j.refusal != "" {
		r.skip(jobs, name, j.refusal)
		return
	}
	id, mark, fresh := r.once(jobs, cmp.Or(j.id, j.name+encode(j.Request)), func(id string) error { _, err := r.Log.Job(id); return err })
	if !fresh {
		return
	}
	mandate := store.Mandate{Space: j.at.space, Conversation: j.at.chat, Outside: j.at.others}
	if j.at.others { // what it finds is told to other people
		if mandate.Tools = []string{"web_search", "web_fetch"}; mandate.Space == r.Space {
			mandate.Space = cmp.Or(j.at.chat, r.kind+":others")
		}
	}
	j.Prompt, j.Zone = r.redact(j.Prompt), cmp.Or(j.Zone, r.setup.zone)
	drafted, err := r.Schedule.Draft(j.Request, mandate)
	if err != nil {
		r.skip(jobs, name, err)
		return
	}
	drafted.ID, drafted.Next, drafted.Paused = id, time.Time{}, "until you confirm it (from "+r.label+")"
	if j.off {
		drafted.Paused = "as it was in " + r.label
	}
	if every := time.Duration(j.Every) * time.Second; every > 0 && !j.anchor.IsZero() {
		drafted.Created = j.anchor.Add((drafted.Created.Sub(j.anchor)/every - 1) * every)
	}
	r.write(func() error { return r.Log.Plan(func(a store.Agenda) error { return a.SaveJob(drafted) }) })
	r.record(mark, id)
	r.count(jobs, true)
	r.advise("Jobs are paused. `weft cron list` shows them, and `weft cron resume ID` confirms one.")
}

// eachJob reads a file of jobs, which is a list or has one under "jobs". One bad job does not lose the others.
func eachJob[T any](r *run, path string, visit func(*T)) {
	var whole json.RawMessage
	if !r.decode(path, &whole) {
		return
	}
	var file struct{ Jobs []json.RawMessage }
	if json.Unmarshal(whole, &file.Jobs) != nil && (json.Unmarshal(whole, &file) != nil || file.Jobs == nil) {
		r.skip(unread, r.short(path), "it holds no list of jobs")
	}
	for i, written := range file.Jobs {
		var j T
		if err := json.Unmarshal(written, &j); err != nil {
			r.skip(jobs, fmt.Sprintf("%s entry %d", r.short(path), i+1), err)
		} else {
			visit(&j)
		}
	}
}

// A clawJob is a job as OpenClaw and Tarantul write it.
type clawJob struct {
	ID, JobID                                 scalar
	Name, AgentID, DeclarationKey, SessionKey string
	Enabled                                   *bool
	CreatedAtMs                               moment
	Schedule                                  struct {
		Kind, Expr, Cron, TZ string
		At, AtMs, AnchorMs   moment
		EveryMs              float64
	}
	Payload struct {
		Kind, Message, Text, Channel string
		To                           scalar
		Deliver                      *bool
	}
	Delivery struct {
		Mode, Channel string
		To            scalar
	}
	Trigger *struct{}
}

func (r *run) clawJob(c *clawJob, at place) job {
	j := job{id: string(cmp.Or(c.ID, c.JobID)), name: c.Name, at: at, off: c.Enabled != nil && !*c.Enabled}
	j.Prompt, j.Zone = cmp.Or(c.Payload.Message, c.Payload.Text), c.Schedule.TZ
	if c.Delivery.Mode == "none" || c.Delivery.Mode == "webhook" || c.Payload.Deliver != nil && !*c.Payload.Deliver {
		j.Deliver = "silent"
	}
	switch s := c.Schedule; strings.ToLower(strings.TrimSpace(s.Kind)) {
	case "at":
		j.At = r.instant(cmp.Or(s.At, s.AtMs), time.UTC)
	case "every":
		j.Every, j.anchor = int(math.Ceil(min(s.EveryMs/1000, 1e9))), cmp.Or(s.AnchorMs, c.CreatedAtMs).in(time.UTC)
	case "cron":
		j.Cron = cmp.Or(s.Expr, s.Cron)
		if fields := strings.Fields(j.Cron); len(fields) == 6 && fields[0] == "0" { // seconds come first
			j.Cron = strings.Join(fields[1:], " ")
		}
	default:
		j.refusal = fmt.Sprintf("Weft has no schedule of the kind %q", s.Kind)
	}
	switch {
	case c.DeclarationKey != "":
		j.refusal = "it is " + r.label + "'s own upkeep"
	case c.Trigger != nil:
		j.refusal = "it waits for a script's condition, which Weft's jobs cannot"
	case j.Prompt == "":
		j.refusal = fmt.Sprintf("it has no prompt, being of the kind %q", c.Payload.Kind)
	}
	return j
}

// instant writes a time for a request. One that is not understood stays as it is, for the error to quote.
func (r *run) instant(m moment, zone *time.Location) string {
	if at := m.in(zone); !at.IsZero() {
		return at.Format(time.RFC3339)
	}
	return string(m)
}

// timezone takes the source's zone, in which its jobs and its times without an offset are meant.
func (r *run) timezone(name string) {
	if zone, err := time.LoadLocation(name); name != "" && err == nil {
		r.zone, r.setup.zone = zone, name
	}
	r.set("timezone", name)
}

// destination returns the place of a job that delivers to a chat.
func (r *run) destination(agent place, channel, to string) place {
	kind, id, ok := strings.Cut(strings.TrimPrefix(to, channel+":"), ":")
	if !ok || !strings.Contains(" user channel group chat ", " "+kind+" ") {
		kind, id = "", kind
	}
	id, _, _ = strings.Cut(id, ":")
	switch {
	case id == "" || channel == "" || channel == "last" || channel == "cli" || channel == "local":
		return agent
	case kind == "channel" || kind == "group" || isGroup(channel, id) && kind != "user":
		return r.chatPlace(agent, channel, id, true)
	}
	return r.directPlace(agent, channel, id)
}

// isGroup tells a chat by its id. On Slack and Discord, sources keep the room's id even for a direct chat.
func isGroup(channel, id string) bool {
	return strings.HasPrefix(id, "-") || strings.HasSuffix(id, "@g.us") || channel == "discord" || channel == "slack" && !strings.HasPrefix(id, "U") && !strings.HasPrefix(id, "D")
}
