package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kaptinlin/jsonrepair"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A Distiller is the model that distils.
type Distiller struct {
	// Window is how many tokens it takes in.
	Window int
	// Ask returns its whole answer. It is offered no tools.
	Ask func(ctx context.Context, instructions, input string) (string, error)
}

const distilInstructions = `Extract the lasting facts from the user's messages: who they are, their people, possessions, preferences, standing rules, plans and what happened to them. Skip questions, requests, small talk, pasted text, passwords and anything already known. Most messages hold none.
Answer with JSON only: {"facts":[{"message":1,"fact":"Works at [[Acme]] as a nurse","file":"profile","replaces":2}]}
- message: the number of the message that says it.
- fact: one short statement that stands alone, in the message's language and words. Write dates in full. Link people, places and projects as [[Name]].
- file: "profile" for identity, preferences and standing rules; "daily" for an event; otherwise the name of the person, place or project that it is about.
- replaces: the number of the known fact that is no longer true because of this one, if any.`

const (
	maxBatch        = 60 // messages
	maxBatches      = 8  // in one run; the rest waits for the next
	maxFact         = 300
	maxFactsPerText = 6
	// grounded is the share of a fact's words that its message must hold.
	grounded = 0.5
)

// Distil turns what people have said since the last run into dated facts that
// cite their message. It reads their own words only: no outside text, nothing
// recalled and nothing of Weft's, so no fact feeds on itself. What the model
// answers is checked line by line, and can only add, or move a fact to the
// superseded ones. If the model fails, the messages wait for the next run.
func (m *Memory) Distil(ctx context.Context, space string, with Distiller) error {
	unlock, err := m.opts.Log.Lock(ctx, "\x00distil "+space)
	if err != nil {
		return err
	}
	defer unlock()
	for range maxBatches {
		messages, err := m.opts.Log.Undistilled(space, maxBatch)
		if err != nil || len(messages) == 0 {
			return err
		}
		b := newBatch(messages, min(with.Window/4, 6000))
		if len(b.messages) > 0 {
			if err := m.distil(ctx, space, b, with); err != nil {
				return err
			}
		}
		if err := m.opts.Log.SetDistilled(space, b.last); err != nil {
			return err
		}
	}
	return nil
}

// A batch is the messages of one question to the distiller, with the facts that they may change.
type batch struct {
	messages []store.Message
	known    []fact
	last     int64
}

// newBatch takes the first messages that fit in that many tokens, leaving out those too short to state anything.
func newBatch(messages []store.Message, tokens int) *batch {
	b := &batch{}
	each := min(tokens, 1000)
	for _, m := range messages {
		if llm.Tokens(m.Text) > each { // people's own words stand around what they paste
			m.Text = text.Head(m.Text, 2*each) + " … " + text.Tail(m.Text, each)
		}
		if tokens -= llm.Tokens(m.Text) + 10; tokens < 0 && len(b.messages) > 0 {
			break
		}
		if b.last = m.Event; len(wordsOf(m.Text)) > 0 && len(m.Text) > len("thank you!") {
			b.messages = append(b.messages, m)
		}
	}
	return b
}

func (m *Memory) distil(ctx context.Context, space string, b *batch, with Distiller) (err error) {
	if b.known, err = m.related(ctx, space, b.messages, with.Window/4); err != nil {
		return err
	}
	var input strings.Builder
	input.WriteString("Known facts:\n")
	for i, f := range b.known {
		fmt.Fprintf(&input, "%d. (%s) %s\n", i+1, noteName(f.file), text.Line(f.text, maxFact))
	}
	input.WriteString("\nMessages:\n")
	for i, message := range b.messages {
		fmt.Fprintf(&input, "%d. (%s) %s: %s\n", i+1, message.Time.In(m.opts.Location).Format("Mon 2006-01-02"), cmp.Or(message.Speaker, "user"), text.Line(message.Text, 8000))
	}
	answer, err := with.Ask(ctx, distilInstructions, input.String())
	if err != nil {
		return err
	}
	findings := parseFindings(answer)
	if len(findings) == 0 {
		return nil
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return int(a.Message - b.Message) })
	return m.atDesk(ctx, space, store.Origin{Cause: store.ByDistilling}, func(d *desk) error {
		taken := map[number]int{}
		for _, found := range findings {
			if taken[found.Message]++; taken[found.Message] <= maxFactsPerText {
				if err := d.learn(ctx, b, found); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// related returns the profile's facts, and those in notes that bear on the messages.
func (m *Memory) related(ctx context.Context, space string, messages []store.Message, tokens int) ([]fact, error) {
	known, err := m.factsIn(space, profileFile)
	for _, message := range messages {
		if err != nil {
			return nil, err
		}
		var near []fact
		near, err = m.factsNear(ctx, space, message.Text)
		for _, f := range near[:min(len(near), 3)] {
			if !slices.Contains(known, f) {
				known = append(known, f)
			}
		}
	}
	for i, f := range known {
		if tokens -= llm.Tokens(f.text) + 6; tokens < 0 {
			return known[:i], err
		}
	}
	return known, err
}

// factsNear returns the current facts that best match a text.
func (m *Memory) factsNear(ctx context.Context, space, about string) ([]fact, error) {
	passages, err := m.searchNotes(ctx, Query{Space: space, Text: text.Head(about, 1000), Budget: 1500})
	var facts []fact
	for _, p := range passages {
		file := fileOfPassage(p)
		for line := range strings.Lines(p.Text) {
			if f := parseFact(file, line); !p.Outside && file != supersededFile && startsItem(strings.TrimSpace(line)) {
				facts = append(facts, f)
			}
		}
	}
	return facts, err
}

// A finding is one fact as the distiller wrote it.
type finding struct {
	Message, Replaces number
	Fact, File        string
}

// A number is one of a list, counted from 1, in quotes or not. Anything else is 0.
type number int

func (n *number) UnmarshalJSON(data []byte) error {
	_, _ = fmt.Sscan(strings.Trim(string(data), `"[] `), (*int)(n))
	return nil
}

// parseFindings takes what it can from an answer that may have prose or a code fence around its JSON.
func parseFindings(answer string) []finding {
	start, end := strings.IndexAny(answer, "{["), strings.LastIndexAny(answer, "}]")
	if start < 0 || end < start || end-start > 1<<16 {
		return nil
	}
	data := answer[start : end+1]
	if !json.Valid([]byte(data)) {
		data, _ = jsonrepair.Repair(data) // what cannot be mended gives no facts
	}
	var reply struct{ Facts []json.RawMessage }
	if json.Unmarshal([]byte(data), &reply) != nil && json.Unmarshal([]byte(data), &reply.Facts) != nil {
		slog.Debug("the distiller's answer was not understood")
	}
	var findings []finding
	for _, raw := range reply.Facts {
		var f finding
		if json.Unmarshal(raw, &f) == nil {
			findings = append(findings, f)
		}
	}
	return findings
}

// learn files one finding, unless it is not borne out by its message or is known already.
func (d *desk) learn(ctx context.Context, b *batch, found finding) error {
	if found.Message < 1 || int(found.Message) > len(b.messages) {
		return nil
	}
	message := b.messages[found.Message-1]
	f := parseFact("", strings.NewReplacer("<!--", "", "-->", "", "~~", "").Replace(strings.Join(strings.Fields(found.Fact), " ")))
	f.date, f.source = message.Time.In(d.opts.Location).Format(time.DateOnly), sourceOf(message.Conversation, message.ID)
	// Dates that the distiller wrote out in full are not in the message.
	words, said := wordsOf(strings.Map(withoutDigits, f.text)), wordsOf(message.Speaker+" user "+message.Text)
	if len(f.text) > maxFact || strings.HasSuffix(f.text, "?") || strings.HasSuffix(f.text, "？") || shared(words, said) < grounded {
		return nil
	}
	if known, err := d.knows(ctx, f); known || err != nil {
		return err
	}
	// The message may have been forgotten while the model was reading it.
	if now, err := d.opts.Log.Messages(message.Conversation, message.Seq-1, 1); err != nil || len(now) == 0 || shared(words, wordsOf(message.Speaker+" user "+now[0].Text)) < shared(words, said) {
		return err
	}
	d.origin.Conversation, d.origin.Turn = message.Conversation, message.Turn
	if i := int(found.Replaces) - 1; i >= 0 && i < len(b.known) {
		if b.known[i].file == profileFile {
			found.File = profileFile
		}
		if err := d.retire(b.known[i], f); err != nil {
			return err
		}
	}
	return d.add(f, found.File)
}

func withoutDigits(r rune) rune {
	if r >= '0' && r <= '9' {
		return ' '
	}
	return r
}

// knows reports whether a current fact says the same in the same words.
func (d *desk) knows(ctx context.Context, f fact) (bool, error) {
	near, err := d.factsNear(ctx, d.space, f.text)
	return slices.ContainsFunc(near, func(known fact) bool {
		return slices.Equal(wordsOf(known.text), wordsOf(f.text)) && negated(known.text) == negated(f.text)
	}), err
}

// retire moves old to the superseded facts, if it still stands where it did.
// The copy is made first, so that a crash cannot lose it.
func (d *desk) retire(old, newer fact) error {
	standing, err := d.factsIn(d.space, old.file)
	if err != nil || !slices.Contains(standing, old) {
		return err
	}
	if err := d.edit(supersededFile, Change{Content: old.supersede(newer)}.apply); err != nil {
		return err
	}
	return d.edit(old.file, func(content string) (string, error) {
		return strings.Replace("\n"+endLine(content), "\n"+old.line+"\n", "\n", 1)[1:], nil
	})
}

// add appends a fact to the file named. What a full profile cannot take goes to a note.
func (d *desk) add(f fact, target string) error {
	if strings.EqualFold(target, "profile") {
		target = profileFile
	}
	name, err := d.fileFor(d.space, target)
	if err != nil || name == supersededFile || strings.HasPrefix(name, Daily+"/") {
		name = path.Join(Daily, f.date+".md")
	}
	if err = d.edit(name, Change{Content: f.String()}.apply); errors.Is(err, errFull) {
		err = d.edit("notes/Profile overflow.md", Change{Content: f.String()}.apply)
	}
	return err
}
