package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

// A SlashCommand is the same on every front.
type SlashCommand struct {
	Name, Usage, Help string
	guests            bool
	run               func(a *Agent, ctx context.Context, s *Session, rest string) (string, error)
}

// Commands lists the slash commands.
func Commands() []SlashCommand {
	return []SlashCommand{
		{"/help", "", "show these commands", true, (*Agent).help},
		{"/new", "", "start a new conversation; memory carries over", true, (*Agent).startNew},
		{"/stop", "", "stop the running turn", true, (*Agent).stopTurn},
		{"/status", "", "show the model, the conversation and how full the context is", true, (*Agent).status},
		{"/usage", "", "show tokens, cost and budgets", true, (*Agent).usage},
		{"/model", "[provider/model]", "show or switch the model", false, (*Agent).model},
		{"/settings", "[key [value]]", "show or change settings", false, (*Agent).settings},
		{"/conversations", "[id]", "list conversations, or go back to one", false, (*Agent).listConversations},
		{"/memory", "[query]", "show the profile, or search the memory", true, (*Agent).showMemory},
		{"/forget", "words", "erase those words from all of memory, after showing where they stand", false, (*Agent).forget},
		{"/confirm", "[id]", "list what was written under the outside mark, or take one entry as your own", false, (*Agent).confirm},
		{"/reject", "id", "remove such an entry", false, (*Agent).reject},
		{"/undo", "[change]", "take back this conversation's last change to a note or a file", false, (*Agent).undo},
	}
}

// IsCommand reports whether line is meant as a slash command. One that starts
// with a path, such as "/etc/hosts is empty", is a message.
func IsCommand(line string) bool {
	words := strings.Fields(text.Head(line, 100))
	return len(words) > 0 && len(words[0]) > 1 && words[0][0] == '/' && strings.Trim(strings.ToLower(words[0][1:]), "abcdefghijklmnopqrstuvwxyz") == ""
}

// Command runs a line for which IsCommand holds, at once, and returns the
// plain text to show. It may change the session.
func (a *Agent) Command(ctx context.Context, s *Session, line string) (string, error) {
	name, rest := firstWord(line)
	var names []string
	for _, command := range Commands() {
		if names = append(names, command.Name); !strings.EqualFold(command.Name, name) {
			continue
		}
		if !command.guests && !s.From.IsOwner() {
			return "", fmt.Errorf("only the owner can use %s", command.Name)
		}
		return command.run(a, ctx, s, rest)
	}
	return "", fmt.Errorf("there is no command %s; the nearest is %s, and /help lists them all", name, text.Nearest(name, names))
}

func firstWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if words := strings.Fields(line); len(words) > 0 {
		word = words[0]
	}
	return word, strings.TrimSpace(line[len(word):])
}

func (a *Agent) help(_ context.Context, s *Session, _ string) (string, error) {
	var lines []string
	for _, command := range Commands() {
		if command.guests || s.From.IsOwner() {
			lines = append(lines, fmt.Sprintf("%-24s %s", command.Name+" "+command.Usage, command.Help))
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (a *Agent) startNew(ctx context.Context, s *Session, _ string) (string, error) {
	if s.Fixed {
		return "New conversation.", a.Clear(ctx, s.Conversation)
	}
	a.Cancel(s.Conversation, 0)
	s.Conversation = ""
	return "New conversation.", nil
}

func (a *Agent) stopTurn(_ context.Context, s *Session, _ string) (string, error) {
	if a.Cancel(s.Conversation, 0) {
		return "Stopping.", nil
	}
	return "Nothing is running.", nil
}

// Status is where a session stands.
type Status struct {
	Agent, Model, Space string
	// Context is the size in tokens of the last request with its reply, and Window the most that fits.
	Context, Window int
}

// Status describes a session.
func (a *Agent) Status(s Session) (Status, error) {
	stored, err := a.Log.Conversation(s.Conversation)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Status{}, err
	}
	status := Status{Agent: cmp.Or(s.Agent, stored.Agent, config.DefaultAgent), Space: cmp.Or(s.Space, stored.Space, memory.Owner)}
	settings, err := a.Settings.Now().AgentNamed(status.Agent)
	if err != nil {
		return Status{}, err
	}
	status.Model = cmp.Or(s.Model, settings.Model)
	status.Window = a.Models.Window(status.Model)
	latest, err := a.Log.Latest(s.Conversation, event.Reply{})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Status{}, err
	}
	reply, _ := latest.Body.(event.Reply)
	status.Context = reply.Usage.Input + reply.Usage.Output
	return status, nil
}

func (a *Agent) status(_ context.Context, s *Session, _ string) (string, error) {
	status, err := a.Status(*s)
	conversation := cmp.Or(s.Conversation, "new")
	if a.Ephemeral {
		conversation += " (ephemeral: nothing is stored)"
	}
	return fmt.Sprintf("Model         %s\nAgent         %s\nConversation  %s\nMemory space  %s\nContext       %d of %d tokens",
		status.Model, status.Agent, conversation, status.Space, status.Context, status.Window), err
}

func (a *Agent) model(_ context.Context, s *Session, name string) (string, error) {
	if name == "" {
		status, err := a.Status(*s)
		return status.Model, err
	}
	if err := a.SwitchModel(name, !a.Ephemeral); err != nil {
		return "", err
	}
	s.Model = name
	return "Now using " + name + ".", nil
}

// SwitchModel makes another model the default, for good or until the process ends.
func (a *Agent) SwitchModel(name string, save bool) error {
	if err := a.Models.Check(name); err != nil {
		return err
	}
	if save {
		return a.Settings.Set("model", name)
	}
	return a.Settings.UseModel(name)
}

func (a *Agent) settings(ctx context.Context, s *Session, rest string) (string, error) {
	key, value := firstWord(rest)
	if value != "" && text.SameKey(key, "model") {
		return a.model(ctx, s, value)
	}
	set := a.Settings.SetRemotely
	if s.Local {
		set = a.Settings.Set
	}
	if value != "" {
		if err := set(key, value); err != nil {
			return "", err
		}
	}
	shown, err := a.Settings.Now().Get(key)
	return a.Redact(string(shown)), err
}

func (a *Agent) listConversations(_ context.Context, s *Session, id string) (string, error) {
	if id != "" {
		stored, err := a.Log.Conversation(id)
		if err != nil {
			return "", err
		}
		s.Conversation = id
		return "Back in: " + stored.Title, nil
	}
	list, err := a.Log.Conversations(store.Filter{Space: cmp.Or(s.Space, memory.Owner), Limit: 20})
	var lines []string
	for _, c := range list {
		lines = append(lines, fmt.Sprintf("%s  %s  %s", c.ID, c.Updated.In(a.Settings.Now().Location()).Format("2006-01-02 15:04"), c.Title))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No conversations yet."), err
}
