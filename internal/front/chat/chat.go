// Package chat is what Telegram, Slack, Discord and WhatsApp share: who is
// answered, the durable inbox and outbox, streaming, commands and files. An
// adapter implements Service, and holds only its service's wire.
//
// A message is stored before the service is told that it arrived. Its id is
// the id of the turn's input, so a repeat never reaches the model. It is marked
// as answered in the transaction that queues its reply, and the reply leaves
// the queue only when the service has taken all of it.
package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/chat/markup"
	"example.com/weft/internal/store"
)

// A Driver makes the Service of one channel.
type Driver struct {
	// Secrets names the tokens that it needs.
	Secrets []string
	Dialect func() markup.Dialect
	// Open uses no network.
	Open func(Link) (Service, error)
}

// A Link is what a Driver connects with.
type Link struct {
	// Tokens are the values of the driver's Secrets.
	Tokens []string
	// URL, if set, replaces the service's own.
	URL     string
	Network *egress.Gate
	Home    config.Home
}

// A Service is one chat service's wire. It is used concurrently. An error that
// is neither a Refusal nor a Wait is tried again after a pause.
type Service interface {
	// Listen holds one connection until it fails or ctx ends. It acknowledges
	// a message only after Receive has returned without an error.
	Listen(ctx context.Context, in *Inbox) error
	// Send returns the id of the new message. Links get no preview, and nobody is pinged.
	Send(ctx context.Context, to Address, part Part) (string, error)
	Edit(ctx context.Context, to Address, id string, part Part) error
	Delete(ctx context.Context, to Address, id string) error
	// Upload sends a file. Key is as in a Part.
	Upload(ctx context.Context, to Address, key, name string, data []byte) error
	// Fetch gets an attachment, from the service's own hosts only.
	Fetch(ctx context.Context, file Attachment) ([]byte, error)
	// Signal shows how the answer to a message is coming along.
	Signal(ctx context.Context, to Address, message string, stage Stage) error
}

// A Drafter can show a passing preview of a reply, in some chats. In others it returns a Refusal.
type Drafter interface {
	Draft(ctx context.Context, to Address, number int64, text string) error
}

// A Stage is how far an answer is. Busy repeats every few seconds.
type Stage int

// The stages.
const (
	Began Stage = iota
	Busy
	Ended
)

// A Part is one message on its way out.
type Part struct {
	// Key is the same each time this part is tried, for services that can drop a repeat.
	Key string
	// Text is in the driver's Dialect.
	Text    string
	Buttons []store.Button
	// Answers is the id of the message to reply to, if any.
	Answers string
}

// A Message is something that a person sent.
type Message struct {
	// ID is unique within the chat.
	ID string `json:"id"`
	// Group is empty in a direct chat.
	Group  string `json:"group,omitempty"`
	Thread string `json:"thread,omitempty"`
	From   string `json:"from"`
	Name   string `json:"name,omitempty"`
	// Text is the sender's own words, without the mention of the bot. Quoted is
	// what they forwarded or replied to.
	Text   string       `json:"text,omitempty"`
	Quoted string       `json:"quoted,omitempty"`
	Files  []Attachment `json:"files,omitempty"`
	// Album is shared by messages that were sent as one.
	Album string `json:"album,omitempty"`
	// Mentioned says that it names the bot or replies to it. Follows says that
	// it counts as a mention if the bot has answered in this thread.
	Mentioned bool `json:"mentioned,omitempty"`
	Follows   bool `json:"-"`
	// Invoked marks a command from the service's menu, and Pressed one from a button.
	Invoked bool `json:"invoked,omitempty"`
	Pressed bool `json:"pressed,omitempty"`
}

// An Attachment is a file that the service holds.
type Attachment struct {
	// Ref is what Fetch needs.
	Ref  string `json:"ref"`
	Name string `json:"name"`
	Size int64  `json:"size,omitempty"`
	// Voice marks speech, which is the sender's own unless it is Foreign.
	Voice   bool `json:"voice,omitempty"`
	Foreign bool `json:"foreign,omitempty"`
}

// A Refusal is a failure that trying again will not mend.
type Refusal struct{ error }

// Refuse marks err as a Refusal.
func Refuse(err error) error { return Refusal{err} }

func (r Refusal) Unwrap() error { return r.error }

func refused(err error) bool {
	return errors.As(err, new(Refusal)) || errors.As(err, new(egress.Refusal))
}

// A Wait is a service's demand to slow down.
type Wait time.Duration

func (w Wait) Error() string {
	return fmt.Sprintf("the service asks for a pause of %s", time.Duration(w))
}

// ByStatus makes err a Refusal if that is what its HTTP status means. A bad
// token is not one: what waits is delivered once the token is corrected.
func ByStatus(status int, err error) error {
	switch status {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusGone, http.StatusRequestEntityTooLarge:
		return Refuse(err)
	}
	return err
}

// MaxFile is the largest file that is taken or sent, which is Telegram's and Discord's limit.
const MaxFile = 20 << 20

var errTooLarge = Refuse(errors.New("it is over 20 MiB"))

// Download gets a file of at most MaxFile bytes. Its errors do not show the address, which may hold a token.
func Download(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, Refuse(errors.New("it has no address"))
	}
	response, err := client.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, ByStatus(response.StatusCode, errors.New(response.Status))
	}
	return readFile(response.Body)
}

func readFile(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if len(data) > MaxFile {
		return nil, errTooLarge
	}
	return data, err
}

// Settles reports whether a button's command answers a question, whose buttons should then go.
func Settles(command string) bool {
	name, _, _ := strings.Cut(command, " ")
	return answerOf(name) != ""
}
