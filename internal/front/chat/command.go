package chat

import (
	"slices"
	"strings"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/event"
	"example.com/weft/internal/front/chat/markup"
)

func commandName(line string) string {
	if !agent.IsCommand(line) {
		return ""
	}
	return strings.ToLower(strings.Fields(line)[0])
}

func answerOf(command string) event.Answer {
	return map[string]event.Answer{"/approve": event.Once, "/always": event.Always, "/deny": event.Deny}[command]
}

// isUrgent reports whether a command runs at once. The others wait their turn, like any message.
func isUrgent(command string) bool {
	return answerOf(command) != "" || slices.Contains([]string{"/stop", "/status", "/usage", "/help"}, command)
}

func known(command string) bool {
	return answerOf(command) != "" || slices.ContainsFunc(agent.Commands(), func(c agent.SlashCommand) bool { return c.Name == command })
}

// command runs a slash command, and returns Markdown.
func (x *exchange) command() (string, error) {
	const ran = "ran"
	name := commandName(x.Text)
	switch answer := answerOf(name); {
	case name == "/start":
		return "Hello. I am Weft, and this chat is paired. Ask me anything, or send /help.", nil
	case name == "/stop":
		return x.stopTurn()
	case answer != "":
		if x.Agent.Decide(x.session.From, x.question(strings.TrimSpace(x.Text[len(name):])), answer) != nil {
			return "No such question is waiting for you.", nil
		}
		return map[event.Answer]string{event.Once: "Allowed.", event.Always: "Allowed, from now on.", event.Deny: "Denied."}[answer], nil
	case x.arrival.Draft == ran && name == "/undo": // the one command that does more when it is repeated
		return "Weft was restarted during /undo. See whether it took effect before you send it again.", nil
	case name == "/undo":
		if err := x.Agent.Log.SetDraft(x.arrival.ID, ran); err != nil {
			return "", err
		}
	}
	shown, err := x.Agent.Command(x.alive, &x.session, x.Text)
	switch {
	case err != nil && x.alive.Err() != nil:
		return "", err
	case err != nil:
		shown = sentence(x.Agent.Redact(err.Error()))
	case x.session.Conversation != x.to.String():
		shown = "A chat keeps its own conversation. Go back to another in the terminal."
	case strings.Contains(shown, "  "): // it has columns
		return markup.Fenced(shown), nil
	}
	return markup.Literal(shown), nil
}

// stopTurn stops the answer to the message before this one, even if its turn has yet to start.
func (x *exchange) stopTurn() (string, error) {
	first, err := x.Agent.Log.Arrivals(x.to.String(), false, 1)
	if err != nil {
		return "", err
	}
	earlier := len(first) > 0 && first[0].ID < x.arrival.ID
	if earlier {
		x.mu.Lock()
		if stop := x.stops[first[0].ID]; stop != nil {
			stop()
		} else {
			x.stops[first[0].ID] = nil
		}
		x.mu.Unlock()
	}
	if (earlier || len(first) == 0) && x.Agent.Cancel(x.to.String(), 0) || earlier {
		return "Stopping.", nil
	}
	return "Nothing is running.", nil
}
