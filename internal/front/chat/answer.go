package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const (
	inputPrefix = "chat:"
	// An album has ten items at most, and is whole once none has come for albumPause.
	albumSize  = 10
	albumPause = time.Second
)

// Attended reports whether an input came from the owner in a chat, where they can answer an approval.
func Attended(input event.Input) bool {
	return input.From.IsOwner() && strings.HasPrefix(input.ID, inputPrefix)
}

// An exchange is one message being answered.
type exchange struct {
	*channel
	Message
	to      Address
	arrival store.Arrival
	session agent.Session
}

// answerNext answers a lane's oldest message, or returns store.ErrNotFound.
func (c *channel) answerNext(l lane) error {
	m, arrivals, err := c.next(l)
	if err != nil {
		return err
	}
	x := &exchange{channel: c, Message: m, to: l.to, arrival: arrivals[0]}
	x.session = agent.Session{Conversation: l.to.String(), Space: l.to.space(), Origin: c.name, Fixed: true, CanAsk: l.to.Kind == Owner}
	if l.to.Kind != Owner { // in a group the owner too: the others read the answer
		x.session.From.Guest = c.prefix() + m.From
	}
	var reply store.Post
	switch {
	case !c.knows(m.From) || l.to.Kind == Owner && m.From != plainID(c.settings().Owner): // struck off since
		return c.Agent.Log.Answer(arrivals)
	case agent.IsCommand(m.Text):
		reply.Text, err = x.command()
	default:
		reply, err = x.turn()
	}
	if err != nil {
		return err
	}
	reply.Conversation, reply.Key = l.to.String(), x.key("reply")
	if !l.to.Direct() && !m.Invoked && !m.Pressed {
		reply.Answers = m.ID
	}
	defer c.wake(lane{l.to, outgoing})
	return c.Agent.Log.Answer(arrivals, reply)
}

func (x *exchange) key(of string) string { return fmt.Sprintf("%s %s %s", x.to, x.ID, of) }

// next returns a lane's oldest message, with the rest of its album.
func (c *channel) next(l lane) (whole Message, taken []store.Arrival, err error) {
	arrivals, err := c.Agent.Log.Arrivals(l.to.String(), l.queue == urgent, albumSize)
	if err != nil || len(arrivals) == 0 {
		return whole, nil, cmp.Or(err, store.ErrNotFound)
	}
	for i, a := range arrivals {
		var m Message
		if err := json.Unmarshal([]byte(a.Body), &m); err != nil {
			return whole, nil, err
		}
		switch {
		case i == 0:
			whole = m
		case whole.Album == "" || m.Album != whole.Album:
			return whole, taken, nil
		default:
			whole.Text, whole.Quoted, whole.Files = joined(whole.Text, m.Text), joined(whole.Quoted, m.Quoted), append(whole.Files, m.Files...)
		}
		taken = append(taken, a)
	}
	if rest := albumPause - time.Since(taken[len(taken)-1].Time); whole.Album != "" && rest > 0 && rest <= albumPause {
		if !Sleep(c.taking, rest) {
			return whole, nil, c.taking.Err()
		}
		return c.next(l)
	}
	return whole, taken, nil
}

func joined(a, b string) string { return strings.TrimSpace(a + "\n\n" + b) }

// stoppable returns a context that /stop ends.
func (x *exchange) stoppable() (ctx context.Context, release func()) {
	ctx, stop := context.WithCancel(context.Background())
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, stopped := x.stops[x.arrival.ID]; stopped {
		stop()
	}
	x.stops[x.arrival.ID] = stop
	return ctx, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.stops, x.arrival.ID)
	}
}

// turn has the agent answer. After a restart it finds the same turn again, finished or not.
func (x *exchange) turn() (reply store.Post, err error) {
	wanted, release := x.stoppable()
	defer release()
	live := x.show()
	defer func() { reply.Draft = live.end(err == nil) }()

	input, problems, err := x.input(wanted)
	if err != nil {
		return reply, err
	}
	if input.Text+input.Quoted == "" && len(input.Images) == 0 {
		return store.Post{Text: markup.Literal(problems)}, nil
	}
	receipt, err := x.Agent.Send(x.taking, &x.session, input)
	if errors.Is(err, agent.ErrInput) {
		return store.Post{Text: markup.Literal(sentence(x.Agent.Redact(err.Error())))}, nil
	} else if err != nil {
		return reply, err
	}
	defer context.AfterFunc(wanted, func() { x.Agent.Cancel(receipt.Conversation, receipt.Turn) })()

	var outcome agent.Outcome
	for e, err := range x.Agent.Follow(x.alive, receipt) {
		switch body := e.Body.(type) {
		case event.Approval:
			err = x.ask(body)
		case event.Done:
			if e.Seq == 0 { // it was not stored, so the turn will go on, and the message has to wait for it
				err = errors.New(body.Note)
			}
		}
		if err != nil {
			return reply, err
		}
		outcome.Add(e.Body)
		live.add(e.Body)
	}
	return x.replyOf(outcome, problems), nil
}

func (x *exchange) replyOf(outcome agent.Outcome, problems string) store.Post {
	// The notes come first if they would otherwise land in a code block that the answer left open.
	notes := markup.Literal(joined(problems, outcome.Note))
	reply := store.Post{Text: strings.Trim(outcome.Text+"\n\n"+notes, "\n")}
	if strings.Count(outcome.Text, "```")%2 == 1 {
		reply.Text = strings.Trim(notes+"\n\n"+outcome.Text, "\n")
	}
	for _, id := range outcome.Held[:min(len(outcome.Held), 5)] {
		if x.to.Kind == Owner {
			reply.Buttons = append(reply.Buttons, store.Button{Label: "Confirm " + id, Command: "/confirm " + id})
		}
	}
	return reply
}

func sentence(s string) string { return strings.ToUpper(text.Head(s, 1)) + s[len(text.Head(s, 1)):] }

// shortID is how much of an approval's id a person has to type.
const shortID = 5

// ask puts an approval to the owner, unless it is one from before a restart.
func (x *exchange) ask(a event.Approval) error {
	if x.to.Kind != Owner || x.question(a.ID) == "" {
		return nil
	}
	id := a.ID[:shortID]
	post := store.Post{
		Conversation: x.to.String(), Key: x.key(a.ID),
		Text:    fmt.Sprintf("**May I use %s?** %s.\n\n%s", markup.Literal(a.Tool), markup.Literal(sentence(a.Reason)), markup.Fenced(a.Plan)),
		Buttons: []store.Button{{Label: "Allow", Command: "/approve " + id}, {Label: "Deny", Command: "/deny " + id}},
	}
	if a.Always != "" {
		post.Text += "\n\nAlways saves this rule: " + markup.Literal(a.Always)
		post.Buttons = append(post.Buttons, store.Button{Label: "Always", Command: "/always " + id})
	}
	defer x.wake(lane{x.to, outgoing})
	return x.Agent.Log.Answer(nil, post)
}

// question returns the id of this conversation's waiting approval that starts that way, or "".
func (x *exchange) question(start string) string {
	for _, q := range x.Agent.Questions() {
		if q.Conversation == x.to.String() && len(start) >= shortID && strings.HasPrefix(q.ID, strings.ToLower(start)) {
			return q.ID
		}
	}
	return ""
}
