package chat

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"example.com/weft/internal/store"
)

// An Inbox is where a Service puts what it hears.
type Inbox struct{ c *channel }

// Up says that the service is connected and hearing, and as whom.
func (in *Inbox) Up(as string) {
	c := in.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.up {
		slog.Info("a channel is up", "channel", c.name, "as", as)
	}
	c.up, c.state = true, "connected as "+as
}

// Receive stores a message if it is to be answered, and reports whether it is.
// A repeat is harmless. After an error the message must not be acknowledged.
func (in *Inbox) Receive(m Message) (accepted bool, err error) {
	c := in.c
	if m.Text = strings.TrimSpace(m.Text); m.From == "" || m.ID == "" {
		return false, nil
	}
	if rest, ok := strings.CutPrefix(m.Text, "!"); ok && known(commandName("/"+rest)) { // Slack keeps / for itself
		m.Text = "/" + rest
	}
	if err := c.pair(&m); err != nil {
		return false, err
	}
	to, admitted := c.admit(m)
	if !admitted || m.Text+m.Quoted == "" && len(m.Files) == 0 {
		return false, nil
	}
	m.Text, m.Quoted = c.Agent.Redact(m.Text), c.Agent.Redact(m.Quoted)
	body, err := json.Marshal(m)
	arrival := store.Arrival{Conversation: to.String(), Key: m.ID, Body: string(body), Urgent: m.Pressed || m.Invoked || isUrgent(commandName(m.Text))}
	if err == nil {
		err = c.Agent.Log.Arrive(arrival)
	}
	if err != nil {
		return false, err
	}
	c.heard.Add(1)
	c.wake(lane{to, queueOf(arrival)})
	return true, nil
}

// Knows reports whether a person is the owner or a guest.
func (in *Inbox) Knows(person string) bool { return in.c.knows(person) }

func (c *channel) knows(person string) bool {
	settings := c.settings()
	return person == plainID(settings.Owner) || listed(settings.AllowFrom, person)
}

// admit decides whether a message is answered, and in which conversation.
func (c *channel) admit(m Message) (Address, bool) {
	settings := c.settings()
	to := Address{c.name, Guest, m.From, m.Thread}
	isOwner := m.From == plainID(settings.Owner)
	switch {
	case !c.knows(m.From) || m.Pressed && !isOwner:
		return to, false
	case m.Group == "" && isOwner:
		to.Kind = Owner
		return to, true
	case m.Group == "":
		return to, true
	}
	to.Kind, to.ID = Group, m.Group
	if settings.GroupPolicy != "mention" {
		return to, settings.GroupPolicy == "open" || listed(settings.GroupAllowFrom, m.Group)
	}
	if album, _ := c.albums.Load(to); m.Album != "" && album == m.Album { // only its first item has the mention
		return to, true
	}
	if m.Mentioned && m.Album != "" {
		c.albums.Store(to, m.Album)
	}
	if !m.Mentioned && m.Follows {
		_, err := c.Agent.Log.Conversation(to.String())
		return to, err == nil
	}
	return to, m.Mentioned || m.Invoked || m.Pressed
}

// A Mark is the last message that was heard in a chat.
type Mark struct {
	Address
	Message string
}

// Marks lists the chats that were used last, for a service that must ask what it has missed.
func (in *Inbox) Marks() (marks []Mark, err error) {
	arrivals, err := in.c.Agent.Log.LastArrivals(in.c.prefix(), 20)
	for _, a := range slices.Backward(arrivals) {
		to, _ := ParseAddress(a.Conversation)
		marks = append(marks, Mark{to, a.Key})
	}
	return marks, err
}

// Missed passes on the error of asking a chat for what was missed, unless it is that the chat is closed to the bot.
func Missed(err error) error {
	if refused(err) {
		slog.Info("a chat's history could not be read", "error", err)
		return nil
	}
	return err
}

// Save keeps a value over a restart.
func (in *Inbox) Save(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return in.c.Agent.Log.SetChatState(in.c.prefix()+"session", string(data))
}

// Load reads what Save kept, if anything.
func (in *Inbox) Load(into any) error {
	data, err := in.c.Agent.Log.ChatState(in.c.prefix() + "session")
	if err != nil || data == "" {
		return err
	}
	return json.Unmarshal([]byte(data), into)
}
