package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"example.com/weft/internal/front/chat"
)

const (
	patience = 10 * time.Second
	// A socket that answers no ping for silence is dead.
	pingPace = 5 * time.Second
	silence  = 3 * pingPace
)

// A listener is one connection. There is never a second: Slack spreads events over all that are open.
type listener struct {
	*service
	inbox *chat.Inbox
	me    *slack.AuthTestResponse
}

// Listen runs the socket by itself, so that an envelope is acknowledged on the socket that brought it, once it is stored.
func (s *service) Listen(ctx context.Context, in *chat.Inbox) error {
	l := listener{service: s, inbox: in}
	conn, err := l.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	alive := func(string) error { return conn.SetReadDeadline(time.Now().Add(silence)) }
	conn.SetPongHandler(alive)
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(patience)) == nil {
			time.Sleep(pingPace)
		}
	}()
	for {
		var envelope struct {
			Type, Reason string
			ID           string `json:"envelope_id"`
			Payload      json.RawMessage
		}
		if err := errors.Join(alive(""), conn.ReadJSON(&envelope)); err != nil {
			return fmt.Errorf("the socket was lost: %w", err)
		}
		var tidy func()
		switch envelope.Type {
		case "hello":
			if err = l.catchUp(ctx); err == nil {
				in.Up("@" + l.me.User + " in " + l.me.Team)
			}
		case "disconnect":
			err = errors.New("Slack asked for a new connection: " + envelope.Reason)
		case "events_api":
			err = decoded(envelope.Payload, func(p struct{ Event slack.Msg }) error { return l.message(ctx, p.Event) })
		case "slash_commands":
			err = decoded(envelope.Payload, l.command)
		case "interactive":
			err = decoded(envelope.Payload, func(p press) (err error) { tidy, err = l.press(ctx, p); return err })
		}
		if err == nil && envelope.ID != "" {
			err = errors.Join(conn.SetWriteDeadline(time.Now().Add(patience)), conn.WriteJSON(map[string]string{"envelope_id": envelope.ID}))
		}
		if err != nil {
			return err
		}
		if tidy != nil {
			tidy()
		}
	}
}

func decoded[T any](payload []byte, handle func(T) error) error {
	var value T
	if err := json.Unmarshal(payload, &value); err != nil {
		slog.Warn("Slack sent an event that could not be read", "error", err)
		return nil
	}
	return handle(value)
}

func (l *listener) connect(ctx context.Context) (conn *websocket.Conn, err error) {
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	explain := func(token string, err error) error {
		if errors.As(err, new(slack.SlackErrorResponse)) {
			return fmt.Errorf("Slack says %w; check %s, then run `weft refresh`", err, token)
		}
		return classify(err)
	}
	if l.me, err = l.api.AuthTestContext(brief); err != nil {
		return nil, explain("SLACK_BOT_TOKEN", err)
	}
	_, url, err := l.api.StartSocketModeContext(brief)
	if err != nil {
		return nil, explain("SLACK_APP_TOKEN", err)
	}
	return l.network.Socket(ctx, url)
}

// catchUp reads what was said in the recent chats while there was no socket: Slack soon gives up on an event.
func (l *listener) catchUp(ctx context.Context) error {
	marks, err := l.inbox.Marks()
	for _, mark := range marks {
		err = cmp.Or(err, chat.Missed(l.in(ctx, mark.Address, func(channel string) error {
			missed, err := l.since(ctx, channel, mark)
			for _, m := range missed {
				m.Channel = channel
				err = cmp.Or(err, l.message(ctx, m.Msg))
			}
			return err
		})))
	}
	return err
}

func (l *listener) since(ctx context.Context, channel string, mark chat.Mark) (all []slack.Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for cursor, more := "", true; more; more = cursor != "" {
		var page []slack.Message
		if mark.Thread != "" {
			page, _, cursor, err = l.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
				ChannelID: channel, Timestamp: mark.Thread, Oldest: mark.Message, Cursor: cursor, Limit: 200})
		} else if history, failure := l.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
			ChannelID: channel, Oldest: mark.Message, Cursor: cursor, Limit: 200}); failure != nil {
			err = failure
		} else {
			page, cursor = history.Messages, history.ResponseMetaData.NextCursor
		}
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
	}
	slices.SortFunc(all, func(a, b slack.Message) int { return strings.Compare(a.Timestamp, b.Timestamp) })
	return slices.DeleteFunc(all, func(m slack.Message) bool { return m.Timestamp <= mark.Message }), nil // a thread's first message always comes
}

// place fills in where a message was sent. Only the ids of direct channels start with D.
func place(m chat.Message, channel string) chat.Message {
	if !strings.HasPrefix(channel, "D") {
		m.Group = channel
	}
	return m
}

// message takes both events that a mention causes. They have one timestamp, so the inbox keeps one.
func (l *listener) message(ctx context.Context, e slack.Msg) error {
	if e.Type != "message" && e.Type != "app_mention" || e.BotID != "" || e.User == l.me.UserID || !slices.Contains([]string{"", "file_share", "thread_broadcast"}, e.SubType) {
		return nil
	}
	mention := "<@" + l.me.UserID + ">"
	m := place(chat.Message{ID: e.Timestamp, From: e.User, Text: readable(strings.ReplaceAll(e.Text, mention, "")), Mentioned: strings.Contains(e.Text, mention)}, e.Channel)
	if e.ThreadTimestamp != e.Timestamp {
		m.Thread, m.Follows = e.ThreadTimestamp, e.ThreadTimestamp != ""
	}
	if m.Group != "" {
		m.Thread = cmp.Or(m.Thread, e.Timestamp)
	}
	for _, shared := range e.Attachments {
		m.Quoted = strings.TrimSpace(m.Quoted + "\n" + readable(cmp.Or(shared.Text, shared.Fallback)))
	}
	for _, f := range e.Files {
		m.Files = append(m.Files, chat.Attachment{Ref: cmp.Or(f.URLPrivateDownload, f.URLPrivate), Name: f.Name, Size: int64(f.Size), Voice: strings.HasPrefix(f.Mimetype, "audio/"),
			Foreign: !strings.HasPrefix(f.Name, "audio_message") || f.User != e.User})
	}
	if m.Group != "" && l.inbox.Knows(m.From) {
		m.Name = l.nameOf(ctx, e.User)
	}
	_, err := l.inbox.Receive(m)
	return err
}

// nameOf gives up well within the three seconds in which Slack wants its acknowledgement.
func (l *listener) nameOf(ctx context.Context, user string) string {
	if name, known := l.names.Load(user); known {
		return name.(string)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, err := l.api.GetUserInfoContext(ctx, user)
	if err != nil {
		return ""
	}
	name := cmp.Or(found.Profile.DisplayName, found.RealName, found.Name)
	l.names.Store(user, name)
	return name
}

var links = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<([^<>|]*)(?:\|([^<>]*))?>`) })

// readable undoes Slack's escapes and its brackets around links.
func readable(text string) string {
	text = links().ReplaceAllStringFunc(text, func(link string) string {
		target, label, _ := strings.Cut(link[1:len(link)-1], "|")
		if label == "" || strings.HasSuffix(target, label) {
			return strings.TrimPrefix(target, "mailto:")
		}
		return label + " (" + target + ")"
	})
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(text)
}

type command struct {
	Text    string
	User    string `json:"user_id"`
	Channel string `json:"channel_id"`
	Trigger string `json:"trigger_id"`
}

// command takes "/weft stop" as "/stop".
func (l *listener) command(c command) error {
	line := "/" + cmp.Or(strings.TrimLeft(readable(c.Text), " /"), "help")
	_, err := l.inbox.Receive(place(chat.Message{ID: c.Trigger, From: c.User, Text: line, Invoked: true}, c.Channel))
	return err
}

type press struct {
	User, Channel struct{ ID string }
	Message       slack.Msg
	Actions       []struct {
		Value string
		Time  string `json:"action_ts"`
	}
}

// press returns what takes a settled question's buttons away.
func (l *listener) press(ctx context.Context, p press) (tidy func(), err error) {
	if len(p.Actions) == 0 {
		return nil, nil
	}
	action := p.Actions[0]
	accepted, err := l.inbox.Receive(place(chat.Message{ID: "press-" + action.Time, From: p.User.ID, Thread: p.Message.ThreadTimestamp, Text: action.Value, Pressed: true}, p.Channel.ID))
	if !accepted || !chat.Settles(action.Value) {
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		// An edit has no switch for previews, so the addresses in the plan are broken up.
		inert := strings.NewReplacer("://", ":\u200b//", "www.", "www\u200b.").Replace(slackutilsx.EscapeMessage(readable(p.Message.Text)))
		_, _, _, _ = l.api.UpdateMessageContext(ctx, p.Channel.ID, p.Message.Timestamp, slack.MsgOptionBlocks(section(inert))) // a button that stays does nothing
	}, nil
}
