// Package agent answers what people say: it queues each conversation's input,
// builds the prompt, asks the model and runs its tool calls.
//
// A front needs four calls: Send, Watch (or Follow, for one turn), Decide and
// Cancel. Command gives every front the same slash commands.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
)

// Options are what an Agent is built from.
type Options struct {
	Settings *config.Live
	// Instructions returns the owner's system.md.
	Instructions func() (string, error)
	Log          *store.Store
	Models       *infer.Gate
	Tools        *tool.Gate
	Memory       *memory.Memory
	Redact       func(string) string
	// SettleDraft, if set, has the owner's word on a drafted skill. Its reply is empty if no draft has the ID.
	SettleDraft func(id string, confirm bool) (string, error)
	// Ephemeral says that Log is thrown away, and that memory is only read.
	Ephemeral bool
	Now       func() time.Time
	// Attended, if set, reports whether an input's front shows approvals to the owner after a restart too.
	Attended func(event.Input) bool
}

// An Agent is safe for concurrent use.
type Agent struct {
	Options
	ctx                context.Context // ends with Close
	stop               context.CancelCauseFunc
	runners, preparing sync.WaitGroup

	mu            sync.Mutex
	conversations map[string]*conversation
	uses          int64
	load          Load

	// What waits for someone, by ID: a Question, or a handover.
	questions, handovers sync.Map
	// forgetting holds, by conversation, what "/forget yes" would remove.
	forgetting sync.Map
}

// New returns an agent with nothing running.
func New(options Options) *Agent {
	a := &Agent{Options: options, conversations: map[string]*conversation{}, load: Load{Ended: map[event.Status]int{}}}
	a.ctx, a.stop = context.WithCancelCause(context.Background())
	return a
}

// Close stops the running turns, and returns once their ends are stored.
func (a *Agent) Close() {
	a.mu.Lock()
	a.stop(nil)
	a.mu.Unlock()
	a.runners.Wait()
	a.preparing.Wait()
}

// A Session is one person's place at a front. Send and Command update it.
type Session struct {
	// Conversation is the one to add to. Send starts a new one if it is empty.
	Conversation string
	// Space is the memory to use. The owner may leave it empty, for the
	// conversation's own or else the owner's.
	Space string
	// Agent and Model, if set, replace the conversation's agent and that agent's model.
	Agent, Model string
	// Origin names the front.
	Origin string
	From   event.Principal
	// CanAsk says that the owner is there to answer an Approval.
	CanAsk bool
	// Patience, if set, shortens the wait for that answer.
	Patience time.Duration
	// Local says that the owner is at this machine, and so may change any setting.
	Local bool
	// Fixed says that the front knows one name for the conversation, so /new clears it.
	Fixed bool

	// Instructions, Tuning and Tools are a client's own. It runs those tools itself: see event.Handover.
	Instructions string
	Tuning       llm.Tuning
	Tools        []llm.ToolSpec

	// Only, if not nil, takes all other tools from the agent.
	Only []string
	// Account is the conversation that pays, if another does. Cap, if set, is all the tokens that it may ever use.
	Account string
	Cap     int
	parent  *turn
}

// A Receipt says that an input is stored, and which turn answers it.
type Receipt struct {
	Conversation string
	Turn         int64
	// Repeat says that the input's ID had been accepted before.
	Repeat bool
	// After, if set, is the Seq up to which the turn has been followed.
	After int64
}

// ErrInput reports an input that was not accepted because of what it holds.
var ErrInput = errors.New("the message was not accepted")

// MaxInput is the most text that one input may hold, in bytes.
const MaxInput = 4 << 20

// Send accepts an input, and returns once it is durable. Its turn runs after
// those accepted before it, whatever becomes of ctx. While another process is
// answering in the same conversation, Send waits.
func (a *Agent) Send(ctx context.Context, s *Session, input event.Input) (Receipt, error) {
	return a.send(ctx, s, nil, input)
}

// send is Send with the history that a new conversation starts from.
func (a *Agent) send(ctx context.Context, s *Session, seed []event.Body, input event.Input) (Receipt, error) {
	if err := checkInput(s, input); err != nil {
		return Receipt{}, fmt.Errorf("%w: %w", ErrInput, err)
	}
	a.forgetting.Delete(s.Conversation)
	input.ID, input.From, input.Agent = cmp.Or(input.ID, newID(12)), s.From, s.Agent
	input.Text, input.Quoted = a.clean(input.Text), a.clean(input.Quoted)
	c := a.hold(cmp.Or(s.Conversation, a.newConversation()))
	defer a.release(c)
	receipt, err := c.accept(ctx, *s, seed, input)
	if err == nil {
		s.Conversation = c.id
	}
	return receipt, err
}

func checkInput(s *Session, input event.Input) error {
	switch {
	case strings.TrimSpace(input.Text+input.Quoted) == "" && len(input.Images) == 0:
		return errors.New("it is empty")
	case len(input.Text)+len(input.Quoted) > MaxInput:
		return errors.New("it is over 4 MiB; put it in a file in the workspace and name the file")
	case len(s.Conversation) > 200 || strings.ContainsFunc(s.Conversation, unicode.IsControl):
		return errors.New("a conversation's id is at most 200 characters on one line")
	case s.Space == "" && !s.From.IsOwner():
		return errors.New("a guest needs a space of their own")
	}
	return nil
}

// clean makes text read back from the log exactly as it was first sent, and without secrets.
func (a *Agent) clean(s string) string { return a.Redact(strings.ToValidUTF8(s, "\uFFFD")) }

func (a *Agent) newConversation() string { return a.Now().Format("20060102-") + newID(8) }

func newID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Cancel stops a turn, running or waiting; turn 0 means the running one. No
// tool starts after it returns. It reports whether there was such a turn.
func (a *Agent) Cancel(conversation string, turn int64) bool {
	c := a.hold(conversation)
	defer a.release(c)
	return c.cancel(turn)
}

// maxIdle is how many conversations that nobody is using stay loaded.
const maxIdle = 64

// hold returns the conversation, which stays loaded until it is released.
func (a *Agent) hold(id string) *conversation {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.conversations[id]
	if c == nil {
		c = &conversation{agent: a, id: id, door: make(chan struct{}, 1)}
		a.conversations[id] = c
	}
	c.holders++
	return c
}

func (a *Agent) release(c *conversation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.uses++
	c.holders, c.lastUse = c.holders-1, a.uses
	if len(a.conversations) <= maxIdle {
		return
	}
	idle, oldest := 0, c
	for _, other := range a.conversations {
		if other.holders == 0 {
			if idle++; other.lastUse < oldest.lastUse {
				oldest = other
			}
		}
	}
	if idle > maxIdle {
		delete(a.conversations, oldest.id)
	}
}
