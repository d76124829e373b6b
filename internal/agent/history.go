package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
)

// A history is what a conversation's log amounts to. It changes only by
// apply, so it is the same whether the events are new or read after a restart.
type history struct {
	prefix *event.Prefix
	from   int64 // turns before this are left out

	messages []llm.Message
	origins  []origin // one for each message
	// tokens is about how large the next request is.
	tokens int
	// active is when the model was last asked, or last answered.
	active time.Time

	unfinished map[int64]*progress // by turn
	// unasked holds the latest deliveries since the last turn began.
	unasked []event.Event
	cleared int64
}

// An origin says where a message of the history came from.
type origin struct {
	turn, seq int64
	// said is a person's own words. Only an input's message has any.
	said     string
	input    bool
	outside  bool
	remote   bool
	recalled []event.Passage
}

// progress is how far an unfinished turn has come.
type progress struct {
	input    event.Input
	time     time.Time
	prompted bool
	resumes  int
	calls    []llm.ToolCall // still without a result
	started  map[string]bool
	asking   []string // approvals still without a decision
	held     []event.Held
}

func (h *history) apply(e event.Event) {
	if prefix, ok := e.Body.(event.Prefix); ok {
		h.restart(prefix)
		return
	}
	turn := cmp.Or(e.Turn, e.Seq)
	if turn < h.from {
		return
	}
	p := h.unfinished[e.Turn]
	if p == nil {
		p = &progress{}
	}
	switch body := e.Body.(type) {
	case event.Input:
		if e.Turn == 0 {
			h.add(userMessage("", body), origin{turn: turn, seq: e.Seq, said: body.Text, input: true, outside: bringsOutside(body)})
			break
		}
		if h.unfinished == nil {
			h.unfinished = map[int64]*progress{}
		}
		h.unfinished[e.Turn] = &progress{input: body, time: e.Time}
	case event.Prompt:
		p.prompted, h.active = true, e.Time
		// What was delivered meanwhile is told here, where it cannot come between a call and its result.
		for _, told := range h.unasked {
			reply := told.Body.(event.Reply)
			h.add(llm.Message{Role: llm.User, Text: "[Weft delivered this to the user]\n" + reply.Message.Text}, origin{turn: told.Seq, seq: told.Seq, outside: reply.Outside})
		}
		h.unasked = nil
		said := p.input.Text
		if p.input.Outside && p.input.From.Parent != "" { // unlike a job's, nobody approved its words
			said = ""
		}
		outside := bringsOutside(p.input) || slices.ContainsFunc(body.Recalled, func(p event.Passage) bool { return p.Outside })
		h.add(userMessage(body.Context, p.input), origin{turn: turn, seq: e.Seq, said: said, input: true, outside: outside, recalled: body.Recalled})
	case event.Reply:
		if body.Unasked {
			const most = 10
			h.unasked = append(h.unasked[max(len(h.unasked)+1-most, 0):], e)
			break
		}
		p.calls, p.started, h.active = slices.Clone(body.Message.Calls), map[string]bool{}, e.Time
		h.add(body.Message, origin{turn: turn, seq: e.Seq, outside: body.Outside})
		h.tokens = max(h.tokens, body.Usage.Input+body.Usage.Output)
	case event.Earlier:
		o := origin{turn: turn, seq: e.Seq, outside: true}
		if body.Message.Role == llm.User {
			o.said, o.input, o.outside = body.Message.Text, true, len(body.Message.Images) > 0
		}
		h.add(body.Message, o)
	case event.Cleared:
		*h = history{from: e.Seq, cleared: e.Seq}
	case event.Handover:
		for _, call := range body.Calls {
			if p.started != nil {
				p.started[call.ID] = true
			}
		}
	case event.Resumed:
		p.resumes++
	case event.Nudge:
		h.add(llm.Message{Role: llm.User, Text: body.Text}, origin{turn: turn, seq: e.Seq})
	case event.Approval:
		p.asking = append(p.asking, body.ID)
	case event.Decision:
		p.asking = slices.DeleteFunc(p.asking, func(id string) bool { return id == body.ID })
	case event.ToolStart:
		if p.started != nil {
			p.started[body.CallID] = true
		}
	case event.ToolResult:
		p.calls = slices.DeleteFunc(p.calls, func(call llm.ToolCall) bool { return call.ID == body.CallID })
		message := llm.Message{Role: llm.Tool, CallID: body.CallID, Text: body.Text, Images: body.Images, Failed: body.Failed}
		h.add(message, origin{turn: turn, seq: e.Seq, outside: body.Outside, remote: body.Remote})
		p.held = append(p.held, body.Held...)
	case event.Done:
		delete(h.unfinished, e.Turn)
	}
}

func bringsOutside(input event.Input) bool {
	return input.Outside || input.Quoted != "" || len(input.Images) > 0
}

func (h *history) add(message llm.Message, from origin) {
	h.messages, h.origins = append(h.messages, message), append(h.origins, from)
	h.tokens += message.Tokens()
}

// restart begins a new prefix. Thinking is bound to the old one, so it goes.
// The slices are new, because a request may still hold the old.
func (h *history) restart(prefix event.Prefix) {
	h.prefix, h.from = &prefix, max(h.from, prefix.From)
	messages, origins := h.messages, h.origins
	h.messages, h.origins, h.tokens = nil, nil, (&llm.Request{System: prefix.System, Tools: prefix.Tools}).Tokens()
	if earlier := earlierMessage(prefix); earlier.Text != "" {
		h.add(earlier, origin{outside: prefix.Outside})
	}
	for i, message := range messages {
		if origins[i].keptBy(h.from, prefix.Step) {
			message.Opaque = nil
			h.add(message, origins[i])
		}
	}
}

// keptBy reports whether the message is still sent under a prefix's From and Step.
// The message that stands for earlier turns never is: each prefix brings its own.
func (o origin) keptBy(from, step int64) bool {
	return o.turn > from || o.turn == from && from != 0 && (o.input || o.seq >= step)
}

// request is the next step's question: the prefix, then every message since.
func (h *history) request(tuning llm.Tuning) *llm.Request {
	return &llm.Request{System: h.prefix.System, Tools: h.prefix.Tools, Messages: slices.Clip(h.messages), Tuning: tuning}
}

// marked reports whether the model has outside text in view.
func (h *history) marked() bool {
	return slices.ContainsFunc(h.origins, func(o origin) bool { return o.outside })
}

// recalled lists the passages that are already in the context.
func (h *history) recalled() []event.Passage {
	var passages []event.Passage
	for _, o := range h.origins {
		passages = append(passages, o.recalled...)
	}
	return passages
}

// userMessage is how an input reaches the model. Stored conversations depend
// on this layout for their caches and their signed thinking.
func userMessage(context string, input event.Input) llm.Message {
	text := input.Text
	if input.Speaker != "" {
		text = input.Speaker + ": " + text
	}
	if input.Quoted != "" {
		text += "\n\n<attached>\n" + strings.ReplaceAll(input.Quoted, "</attached>", "<\\/attached>") + "\n</attached>"
	}
	return llm.Message{Role: llm.User, Text: context + text, Images: input.Images}
}

// loose returns the events that tie up what a crash left open in a turn: each
// question gets its decision, and each call its one result.
func (p *progress) loose() []event.Body {
	var bodies []event.Body
	for _, id := range p.asking {
		bodies = append(bodies, event.Decision{ID: id, Answer: event.Deny})
	}
	for _, call := range p.calls {
		text := "Not run: Weft stopped before this call started."
		if p.started[call.ID] {
			text = "Weft stopped while this call was running: outcome unknown. It was not run again; check what it did before repeating it."
		}
		bodies = append(bodies, event.ToolResult{CallID: call.ID, Tool: call.Name, Text: text, Failed: true})
	}
	return bodies
}

// withHeld has the end of a turn tell the owner of the writes that wait for them.
func (p *progress) withHeld(done event.Done) event.Done {
	for _, held := range p.held {
		done.Note, done.Held = strings.TrimSpace(done.Note+"\n"+held.Note), append(done.Held, held.ID)
	}
	return done
}
