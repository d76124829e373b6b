// Package stdio is the front for a desktop app: one JSON object a line, each way.
package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/text"
)

// Origin starts the name of each conversation.
const Origin = "stdio"

type inbound struct {
	Type, ID, Content, SessionID, ApprovalID string
	Allow, Always                            bool
}

type outbound struct {
	Type       string          `json:"type"`
	ID         string          `json:"id,omitempty"`
	Content    string          `json:"content,omitempty"`
	Message    string          `json:"message,omitempty"`
	Tool       string          `json:"tool,omitempty"`
	Args       json.RawMessage `json:"args,omitempty"`
	Result     *result         `json:"result,omitempty"`
	ApprovalID string          `json:"approvalId,omitempty"`
	Plan       string          `json:"plan,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	Always     string          `json:"always,omitempty"`
}

type result struct {
	OK      bool   `json:"ok"`
	Content string `json:"content"`
	Error   string `json:"error,omitempty"`
}

// A Pipe serves one app.
type Pipe struct {
	agent *agent.Agent
	turns sync.WaitGroup
	// ended closes once nobody is left to answer an approval.
	ended context.Context

	mu      sync.Mutex
	out     *json.Encoder
	running map[string]agent.Receipt
	latest  string
}

// New returns a pipe that writes to out.
func New(a *agent.Agent, out io.Writer) *Pipe {
	p := &Pipe{agent: a, out: json.NewEncoder(out), running: map[string]agent.Receipt{}}
	p.out.SetEscapeHTML(false)
	return p
}

func (p *Pipe) send(message outbound) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.out.Encode(message) // an app that has gone also ends the input
}

// Say sends something that nobody asked for.
func (p *Pipe) Say(content string) { p.send(outbound{Type: "proactive", Content: content}) }

// Latest is the session in which the owner last spoke.
func (p *Pipe) Latest() *agent.Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &agent.Session{Conversation: cmp.Or(p.latest, Origin+":default"), Origin: Origin}
}

func (p *Pipe) fail(id, format string, args ...any) {
	p.send(outbound{Type: "error", ID: id, Message: p.agent.Redact(fmt.Sprintf(format, args...))})
}

// Serve reads until a shutdown or the end of input, and then lets the running turns finish. Ending ctx stops them.
func (p *Pipe) Serve(ctx context.Context, in io.Reader) error {
	var end context.CancelFunc
	p.ended, end = context.WithCancel(ctx)
	defer p.turns.Wait()
	defer end()
	lines := make(chan []byte)
	go func() {
		defer close(lines)
		for reader := bufio.NewReader(text.Reader(in)); ; {
			line, err := readLine(reader)
			select {
			case lines <- line:
			case <-p.ended.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case line, open := <-lines:
			if !open || !p.handle(ctx, line) {
				return nil
			}
		}
	}
}

// maxLine leaves room for the largest message with its escapes. The rest of a longer line is dropped unread.
const maxLine = 4 * agent.MaxInput

func readLine(reader *bufio.Reader) (line []byte, err error) {
	for more := true; more && err == nil; {
		var piece []byte
		if piece, more, err = reader.ReadLine(); len(line) <= maxLine {
			line = append(line, piece...)
		}
	}
	return line, err
}

func (p *Pipe) handle(ctx context.Context, line []byte) (goOn bool) {
	if len(bytes.TrimSpace(line)) == 0 {
		return true
	}
	var m inbound
	switch err := json.Unmarshal(line, &m); {
	case len(line) > maxLine:
		p.fail("", "malformed inbound message: the line is over %d MiB", maxLine>>20)
	case err != nil:
		p.fail("", "malformed inbound message: %v", err)
	case m.Type == "shutdown":
		return false
	case m.Type == "ping":
		p.send(outbound{Type: "pong"})
	case m.Type == "message":
		p.message(ctx, m)
	case m.Type == "cancel":
		p.mu.Lock()
		receipt, running := p.running[m.ID]
		p.mu.Unlock()
		if running { // otherwise its end has crossed with this
			p.agent.Cancel(receipt.Conversation, receipt.Turn)
		}
	case m.Type == "decide":
		if err := p.agent.Decide(event.Principal{}, m.ApprovalID, event.AnswerOf(m.Allow, m.Always)); err != nil {
			p.fail("", "%v", err)
		}
	default:
		p.fail("", "malformed inbound message: there is no type %q", text.Head(m.Type, 50))
	}
	return true
}

func (p *Pipe) message(ctx context.Context, m inbound) {
	id := cmp.Or(m.ID, rand.Text())
	session := agent.Session{Conversation: Origin + ":" + cmp.Or(m.SessionID, "default"), Origin: Origin, CanAsk: true, Fixed: true}
	if strings.TrimSpace(m.Content) == "" {
		p.fail(id, "empty message content")
		return
	}
	if agent.IsCommand(m.Content) {
		if shown, err := p.agent.Command(ctx, &session, m.Content); err != nil {
			p.fail(id, "%v", err)
		} else {
			p.send(outbound{Type: "done", ID: id, Content: shown})
		}
		return
	}
	// Apps count their ids from the start at each launch, so an id here is no sign of a repeat.
	receipt, err := p.agent.Send(ctx, &session, event.Input{Text: m.Content})
	if err != nil {
		p.fail(id, "%v", err)
		return
	}
	p.mu.Lock()
	p.running[id], p.latest = receipt, receipt.Conversation
	p.mu.Unlock()
	p.turns.Go(func() {
		p.follow(ctx, id, receipt)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.running[id] == receipt {
			delete(p.running, id)
		}
	})
}

var failures = map[event.Cause]string{
	event.ModelFailure:       "Inference unavailable: primary inference failed: ",
	event.KeyRefused:         "Inference unavailable: primary inference failed: ",
	event.DayBudget:          "Token budget exhausted (day): ",
	event.MonthBudget:        "Token budget exhausted (month): ",
	event.ConversationBudget: "Token budget exhausted (conversation): ",
}

func (p *Pipe) follow(ctx context.Context, id string, receipt agent.Receipt) {
	var prose agent.Prose
	withdraw := func() bool { return false }
	outcome, err := p.agent.Wait(ctx, receipt, func(e event.Event) {
		if more := prose.Add(e.Body); more != "" {
			p.send(outbound{Type: "chunk", ID: id, Content: more})
		}
		switch body := e.Body.(type) {
		case event.ToolStart:
			p.send(outbound{Type: "tool_start", ID: id, Tool: body.Tool, Args: json.RawMessage(body.Arguments)})
		case event.ToolResult:
			done := &result{OK: !body.Failed, Content: body.Text}
			if body.Failed {
				done.Error = text.Line(body.Text, 200)
			}
			p.send(outbound{Type: "tool_done", ID: id, Tool: body.Tool, Result: done})
		case event.Approval:
			p.send(outbound{Type: "approval", ID: id, ApprovalID: body.ID, Tool: body.Tool, Plan: body.Plan, Reason: body.Reason, Always: body.Always})
			withdraw = context.AfterFunc(p.ended, func() { _ = p.agent.Decide(event.Principal{}, body.ID, event.Deny) }) // it may have been answered
		case event.Decision:
			withdraw()
		}
	})
	if err = cmp.Or(err, outcome.Err()); err != nil {
		p.fail(id, "%s%v", failures[outcome.Cause], err)
		return
	}
	p.send(outbound{Type: "done", ID: id, Content: outcome.Whole()})
}
