package screen

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term/render"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const (
	// frame is how often a reply that is being written is formatted anew.
	frame = 80 * time.Millisecond
	// quiet is how long the keyboard must rest before a question takes it
	// over, so that the end of a sentence is never read as a yes.
	quiet = 500 * time.Millisecond
)

// A model is the state of the screen. Only Update changes it.
type model struct {
	ctx     context.Context
	agent   *agent.Agent
	trace   func(event.Event) string
	lines   chan<- *line
	resumed string // the last reply of a conversation that is continued

	width, height int
	status        agent.Status
	editor        *editor
	scrollback    scrollback
	lastKey       time.Time
	ticking       bool
	quitting      bool

	waiting []*line
	turn    *turn
	menu    *menu
	// cost is what the conversation has cost so far.
	cost cost
}

// A turn is the one being followed.
type turn struct {
	*line
	began time.Time
	// text and thinking are the reply being written, and shown is their last formatting.
	text, thinking strings.Builder
	shown          string
	stale          bool
	tools          []event.ToolStart

	approval *event.Approval
	// answer takes the editor's place once the question is put.
	answer *editor
}

type tick struct{}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg)
	case tea.KeyPressMsg:
		m.lastKey = time.Now()
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.lastKey = time.Now()
		m.editor.paste(msg.Content)
	case cost:
		m.cost = msg
	case agent.Status:
		m.status = msg
	case store.Notice:
		m.scrollback.add("\n" + render.Hang(render.Warn.Render("◆ "), "  ", render.Markdown(msg.Text, max(m.width-2, 40))))
	case begun:
		m.echo(msg.line)
		m.turn = &turn{line: msg.line, began: time.Now()}
	case event.Event:
		if m.trace != nil {
			if lines := m.trace(msg); lines != "" {
				m.scrollback.add(render.Paint(render.Faint, lines))
			}
		}
		m.show(msg.Body)
	case settled:
		m.settle(msg)
	case printed:
		m.scrollback.printing = false
	case tick:
		m.ticking = false
		m.refresh()
	}
	if m.quitting && m.scrollback.idle() {
		return m, tea.Quit
	}
	if m.turn != nil && !m.ticking {
		m.ticking = true
		cmd = tea.Batch(cmd, tea.Tick(frame, func(time.Time) tea.Msg { return tick{} }))
	}
	if m.width == 0 {
		return m, cmd
	}
	return m, tea.Batch(cmd, m.scrollback.next(m.width, max(m.height-m.liveRows(), 1)))
}

func (m *model) resize(size tea.WindowSizeMsg) {
	first := m.width == 0
	m.width, m.height = size.Width, size.Height
	if m.width < 4 || m.height < 1 {
		m.width, m.height = 80, 24 // a terminal that does not say
	}
	m.fit(m.editor)
	if m.turn != nil {
		m.turn.stale = true
	}
	if first {
		m.scrollback.add(render.Bold.Render("Weft") + render.Faint.Render(" · /help lists commands · Alt-Enter adds a line · Ctrl-D quits"))
		if m.resumed != "" {
			m.scrollback.add("\n" + render.Faint.Render("Continuing after:") + "\n" + render.Markdown(m.resumed, m.width))
		}
	}
}

func (m *model) fit(e *editor) {
	e.area.MaxHeight = max(m.liveRows()/2, 1)
	e.area.SetWidth(m.width)
}

// active returns the editor that has the keyboard.
func (m *model) active() *editor {
	if m.turn != nil && m.turn.answer != nil {
		return m.turn.answer
	}
	return m.editor
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	e := m.active()
	empty := e.area.Value() == ""
	switch name := key.String(); {
	case m.menu != nil && e == m.editor:
		m.pressInMenu(key)
	case (name == "esc" || name == "ctrl+c") && m.turn != nil:
		m.agent.Cancel(m.turn.receipt.Conversation, m.turn.receipt.Turn)
	case (name == "esc" || name == "ctrl+c") && len(m.waiting) > 0:
		m.waiting[0].cancel()
	case (name == "ctrl+d" || name == "ctrl+c") && empty:
		m.quitting = true
	case name == "ctrl+c":
		e.take() // it stays in the history
	case name == "ctrl+l":
		return tea.ClearScreen
	case name == "ctrl+z":
		return tea.Suspend
	case name == "enter" && e != m.editor:
		m.decide(e.area.Value())
	case name == "enter":
		m.enter()
	default:
		e.press(key)
	}
	return nil
}

func (m *model) enter() {
	if strings.TrimSpace(m.editor.area.Value()) == "" || len(m.waiting) >= maxWaiting {
		return
	}
	l := &line{}
	l.shown, l.text, l.typed = m.editor.take()
	l.ctx, l.cancel = context.WithCancel(m.ctx)
	m.waiting, m.lastKey = append(m.waiting, l), time.Time{}
	m.lines <- l
}

func (m *model) decide(typed string) {
	t := m.turn
	// This fails only for a question that a stop has just withdrawn.
	_ = m.agent.Decide(event.Principal{}, t.approval.ID, render.Answer(*t.approval, typed))
	t.approval, t.answer = nil, nil
}

// echo moves a line from those waiting to the scrollback.
func (m *model) echo(l *line) {
	m.waiting = slices.DeleteFunc(m.waiting, func(other *line) bool { return other == l })
	m.scrollback.add("\n" + render.Hang(render.Accent.Render("› "), "  ", render.Paint(render.Bold, l.shown)))
}

func (m *model) settle(s settled) {
	s.cancel()
	if m.turn != nil && m.turn.line == s.line {
		m.turn = nil
	} else {
		m.echo(s.line)
	}
	switch {
	case errors.Is(s.err, context.Canceled):
		m.scrollback.add(render.Paint(render.Warn, "! Not sent. The Up key brings it back"))
	case s.err != nil:
		m.scrollback.add(render.Paint(render.Bad, "✗ "+s.err.Error()))
	case s.choices != nil:
		m.menu = &menu{choices: s.choices}
	case s.output != "":
		m.scrollback.add(text.Visible(s.output))
	}
}

// show takes in an event of the turn. Text reaches the scrollback only with
// its Reply or when the user stops it, so a retry never leaves it there twice.
func (m *model) show(body event.Body) {
	t := m.turn
	switch e := body.(type) {
	case event.Delta:
		t.text.WriteString(e.Text)
		t.thinking.WriteString(e.Thinking)
		t.stale = true
		return
	case event.Reply:
		if m.trace != nil && t.thinking.Len() > 0 {
			m.scrollback.add(render.Paint(render.Faint, render.Hang("· ", "  ", strings.TrimSpace(t.thinking.String()))))
		}
		m.say(e.Message.Text)
		m.status.Context = e.Usage.Input + e.Usage.Output
	case event.Done:
		if e.Status == event.Stopped {
			m.say(t.text.String())
		}
	case event.ToolStart:
		// Calls run side by side, so each stays live until it can be printed with its result.
		t.tools = append(t.tools, e)
		return
	case event.ToolResult:
		if at := slices.IndexFunc(t.tools, func(s event.ToolStart) bool { return s.CallID == e.CallID }); at >= 0 {
			m.scrollback.add(render.Event(t.tools[at], m.width))
			t.tools = slices.Delete(t.tools, at, at+1)
		}
	case event.Approval:
		t.approval = &e
	case event.Decision:
		t.approval, t.answer = nil, nil
	}
	t.text.Reset()
	t.thinking.Reset()
	t.shown = ""
	if lines := render.Event(body, m.width); lines != "" {
		m.scrollback.add(lines)
	}
}

func (m *model) say(markdown string) {
	if strings.TrimSpace(markdown) != "" {
		m.scrollback.add("\n" + render.Markdown(markdown, m.width))
	}
}

func (m *model) refresh() {
	t := m.turn
	if t == nil {
		return
	}
	if t.stale {
		t.shown, t.stale = m.draft(), false
	}
	if t.approval != nil && t.answer == nil && m.scrollback.idle() && time.Since(m.lastKey) > quiet {
		t.answer = newEditor()
		m.fit(t.answer)
	}
}
