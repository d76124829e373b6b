// Package migrate brings history, memory and settings from elsewhere into Weft.
package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"example.com/weft/internal/config"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/store"
)

// An Import says where things go.
type Import struct {
	Home     config.Home
	Settings *config.Settings
	Secrets  *secret.Env
	Log      *store.Store
	Memory   *memory.Memory
	Schedule *schedule.Scheduler

	// Space takes the source's main memory. Mine names its separate memories that go there too.
	Space string
	Mine  []string
	// TakeKeys is asked, once, whether to save the named keys.
	TakeKeys func(names []string) (bool, error)
	Reporter memory.Reporter
	// DryRun only counts.
	DryRun bool
}

// A Source is a kind of thing that can be imported from a path.
type Source struct {
	Name, Label string
	// Variable may name a home, and Usual lists where else it is. An export has neither.
	Variable string
	Usual    []string
	read     func(*run) error
}

// Sources lists them all.
func Sources() []Source {
	return []Source{
		{"chatgpt", "ChatGPT", "", nil, (*run).chatGPT},
		{"claude", "Claude", "", nil, (*run).claude},
		{"openclaw", "OpenClaw", "OPENCLAW_STATE_DIR", []string{"~/.openclaw", "~/.clawdbot", "~/.moltbot"}, (*run).openClaw},
		{"hermes", "Hermes", "HERMES_HOME", []string{"~/.hermes"}, (*run).hermes},
		{"tarantul", "Tarantul", "", []string{"~/.tarantul"}, (*run).tarantul},
		{"tars", "Tars", "TARS_HOME", []string{"~/.tars"}, (*run).tars},
	}
}

// find returns the path given, or else the source's usual one.
func (s Source) find(given string) (path string, err error) {
	places := s.Usual
	if given = cmp.Or(given, os.Getenv(s.Variable)); given != "" {
		places = []string{given}
	}
	for _, place := range places {
		if path, err = config.ExpandPath(place); err == nil && exists(path) {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("there is nothing at %s; give the path of what %s made", strings.Join(places, " or "), s.Label)
}

// From imports what is at path, and returns once it is searchable. Running it
// again adds only what is new. The report also covers a run that ends in an error.
func (im Import) From(ctx context.Context, source Source, path string) (*Report, error) {
	r := im.start(ctx, source.Name)
	var err error
	if r.root, err = source.find(path); err != nil {
		return r.report, err
	}
	// With one import at a time, the next can clear away what a killed one left.
	lock := flock.New(filepath.Join(im.Home.Data(), "import.lock"))
	if free, err := lock.TryLock(); !free {
		return r.report, cmp.Or(err, errors.New("another import is running; wait for it to end"))
	}
	defer lock.Close()
	r.label, r.scratch = source.Label, filepath.Join(im.Home.Data(), ".import")
	defer os.RemoveAll(r.scratch)
	if err := errors.Join(os.RemoveAll(r.scratch), os.Mkdir(r.scratch, 0o700)); err != nil {
		return r.report, err
	}
	err = source.read(r)
	for _, name := range im.Mine {
		if err == nil && !r.separate[name] {
			r.advise("--mine %s matched nothing; the separate memories are: %s", name, strings.Join(slices.Sorted(maps.Keys(r.separate)), ", "))
		}
	}
	return r.finish(err)
}

// A run is one import under way.
type run struct {
	Import
	ctx         context.Context
	kind, label string
	// root is the source, and scratch a private folder for copies.
	root, scratch string
	began         time.Time
	zone          *time.Location
	redact        func(string) string
	report        *Report
	// failure is the first error of Weft's own home, after which nothing more is written.
	failure error

	batch    batch
	separate map[string]bool
	setup    setup
	// profiles holds, in a dry run, what each space's profile would be.
	profiles map[string]string
}

func (im Import) start(ctx context.Context, kind string) *run {
	return &run{
		Import: im, ctx: ctx, kind: kind, began: time.Now(), zone: im.Settings.Location(), redact: im.Secrets.Redact,
		report:   &Report{Counts: map[string]*Count{}, Skipped: []Skipped{}, Spaces: []string{}, groups: map[Skipped]int{}},
		separate: map[string]bool{}, profiles: map[string]string{},
		setup: setup{keys: map[string]string{}, hidden: map[string]string{}, owners: map[string]string{}},
	}
}

// ok keeps an error of Weft's own home, and reports whether the run may go on.
func (r *run) ok(err error) bool {
	r.failure = cmp.Or(r.failure, err, r.ctx.Err())
	return r.failure == nil
}

// finish stores what was read, also if the source broke off, and makes it searchable.
func (r *run) finish(err error) (*Report, error) {
	r.ok(r.flush())
	slices.Sort(r.report.Spaces)
	for _, space := range r.report.Spaces {
		if !r.DryRun && r.failure == nil {
			r.ok(r.Memory.Prepare(r.ctx, space, r.Reporter))
		}
	}
	if n := r.report.Counts[messages]; n != nil {
		r.report.Added, r.report.Known = n.Added, n.Known
	}
	return r.report, cmp.Or(r.failure, err)
}

func (r *run) progress(done, total int64) {
	if r.Reporter.Progress != nil && total > 0 && time.Since(r.began) > time.Second {
		r.Reporter.Progress("Importing", min(done, total), total)
	}
}

// A place is where something of the source belongs.
type place struct {
	space string
	// chat is the conversation to deliver to, if it is a guest's or a group's.
	chat string
	// others says that the people who speak there are not the owner.
	others bool
}

func (r *run) main() place { return place{space: r.Space} }

// apart returns the place of a memory that the source keeps separate.
func (r *run) apart(name string) place {
	r.separate[name] = true
	switch {
	case slices.Contains(r.Mine, name):
		return r.main()
	case r.Space != memory.Owner:
		return place{space: r.Space + ":" + name}
	}
	return place{space: name}
}

// chatPlace returns the place of a group or of a guest's direct chat. For the
// main agent that is the space which Weft's own channel gives the chat.
func (r *run) chatPlace(agent place, channel, id string, group bool) place {
	address := channel + ":guest:" + plainID(id)
	if group {
		address = channel + ":group:" + id
	}
	if !group && slices.Contains(r.Mine, address) {
		r.separate[address] = true
		return agent
	}
	name := address
	if agent.space != r.Space {
		name = strings.TrimPrefix(agent.space, r.Space+":") + ":" + address
	}
	at := r.apart(name)
	if at.others = true; slices.Contains(config.ChannelNames(), channel) {
		at.chat = address
	}
	return at
}

// directPlace is chatPlace for a source that shares the agent's memory with its owner's direct chats.
func (r *run) directPlace(agent place, channel, id string) place {
	if r.isOwner(channel, id) {
		return agent
	}
	return r.chatPlace(agent, channel, id, false)
}

// isOwner goes by Weft's settings, or else by the source's.
func (r *run) isOwner(channel, id string) bool {
	owner := cmp.Or(string(r.Settings.Channels.Named(channel).Owner), r.setup.owners[channel])
	return owner != "" && strings.EqualFold(plainID(owner), plainID(id))
}

func plainID(id string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.Join(strings.Fields(id), ""), "+"), "@s.whatsapp.net")
}

// The ledger remembers what was imported, so that a second run neither repeats
// it nor brings back what the owner has since changed, removed or forgotten.
func ledgerKey(parts ...any) string { return fmt.Sprintf("import:%x", digest(parts...)) }

func (r *run) recorded(key string) string {
	value, err := r.Log.ChatState(key)
	r.ok(err)
	return value
}

func (r *run) record(key, value string) {
	r.write(func() error { return r.Log.SetChatState(key, value) })
}

// write makes a change unless this is a dry run, and reports whether the run may go on.
func (r *run) write(change func() error) bool {
	return r.ok(nil) && (r.DryRun || r.ok(change()))
}

func digest(parts ...any) [16]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return [16]byte(sum[:])
}
