package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/text"
)

func decoded[T any](data []byte, handle func(*T) (bool, error)) (bool, error) {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		slog.Warn("Discord sent an event that could not be read", "error", err)
		return false, nil
	}
	return handle(&value)
}

// begin starts a new session. It replays nothing, so the recent chats are asked what was said meanwhile.
func (c *connection) begin(ctx context.Context, data []byte) error {
	var ready struct {
		Session     string `json:"session_id"`
		URL         string `json:"resume_gateway_url"`
		User        discordgo.User
		Application struct{ ID string }
	}
	if err := json.Unmarshal(data, &ready); err != nil {
		return err
	}
	c.session = session{ID: ready.Session, URL: ready.URL, Token: c.Token, Heard: c.Heard, Bot: ready.User.ID, BotName: ready.User.Username}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	marks, err := c.inbox.Marks()
	for _, mark := range marks {
		for err == nil {
			// Starting over would cost one of the day's sessions, so a passing failure is waited out here.
			if err = chat.Missed(c.catchUp(ctx, &mark)); err == nil {
				break
			}
			if demand, _ := errors.AsType[chat.Wait](err); chat.Sleep(ctx, max(time.Duration(demand), time.Second)) {
				err = nil
			}
		}
	}
	if err == nil && !c.menu {
		c.menu = c.register(ctx, ready.Application.ID) == nil // commands can be typed without it
	}
	return err
}

func (c *connection) catchUp(ctx context.Context, mark *chat.Mark) error {
	const pageSize, mostPages = 100, 20
	// What was passed over while Weft was listening is not read again: a busy group's history has no end.
	if last, _ := strconv.ParseUint(mark.Message, 10, 64); c.Heard > last+aMinute {
		mark.Message = strconv.FormatUint(c.Heard-aMinute, 10)
	}
	return c.in(ctx, mark.Address, func(channel string, within discordgo.RequestOption) error {
		for range mostPages {
			var page []json.RawMessage
			reply, err := c.rest.Request(http.MethodGet, fmt.Sprintf("%s?limit=%d&after=%s", discordgo.EndpointChannelMessages(channel), pageSize, mark.Message), nil, within)
			if err == nil {
				err = json.Unmarshal(reply, &page)
			}
			for _, data := range slices.Backward(page) { // the newest comes first
				var m struct{ ID string }
				if _, err := c.created(data, !mark.Direct()); err != nil || json.Unmarshal(data, &m) != nil {
					return err
				}
				mark.Message = m.ID
			}
			if err != nil || len(page) < pageSize {
				return err
			}
		}
		return chat.Refuse(errors.New("more was said than is read back"))
	})
}

func (c *connection) register(ctx context.Context, application string) error {
	var commands []*discordgo.ApplicationCommand
	for _, command := range agent.Commands() {
		entry := &discordgo.ApplicationCommand{Name: command.Name[1:], Description: text.Line(command.Help, 90)}
		if command.Usage != "" {
			entry.Options = []*discordgo.ApplicationCommandOption{{Type: discordgo.ApplicationCommandOptionString, Name: "text", Description: command.Usage}}
		}
		commands = append(commands, entry)
	}
	_, err := c.rest.ApplicationCommandBulkOverwrite(application, "", commands, discordgo.WithContext(ctx))
	return err
}

// created reads a message with what was forwarded in it, which the library's type lacks.
// One from a channel's history does not say whether that is a group.
func (c *connection) created(data []byte, inGroup bool) (bool, error) {
	var forwarded struct {
		Snapshots []struct{ Message discordgo.Message } `json:"message_snapshots"`
	}
	_ = json.Unmarshal(data, &forwarded) // a fault shows below
	return decoded(data, func(m *discordgo.Message) (bool, error) {
		for _, snapshot := range forwarded.Snapshots {
			m.ReferencedMessage, m.Attachments, m.Flags = &snapshot.Message, append(m.Attachments, snapshot.Message.Attachments...), 0
		}
		return c.message(m, inGroup || m.GuildID != "")
	})
}

func (c *connection) message(e *discordgo.Message, inGroup bool) (bool, error) {
	if e.Author == nil || e.Author.Bot || e.Type != discordgo.MessageTypeDefault && e.Type != discordgo.MessageTypeReply {
		return false, nil
	}
	m := chat.Message{ID: e.ID, From: e.Author.ID, Name: cmp.Or(e.Author.GlobalName, e.Author.Username)}
	if inGroup {
		m.Group = e.ChannelID
	}
	names := []string{"<@" + c.Bot + ">", "", "<@!" + c.Bot + ">", ""}
	for _, user := range e.Mentions {
		m.Mentioned, names = m.Mentioned || user.ID == c.Bot, append(names, user.Mention(), "@"+user.Username)
	}
	m.Text = strings.NewReplacer(names...).Replace(e.Content)
	if earlier := e.ReferencedMessage; earlier != nil {
		m.Quoted, m.Mentioned = earlier.Content, m.Mentioned || earlier.Author != nil && earlier.Author.ID == c.Bot
	}
	for _, a := range e.Attachments {
		m.Files = append(m.Files, chat.Attachment{
			Ref: a.URL, Name: a.Filename, Size: int64(a.Size), Voice: strings.HasPrefix(a.ContentType, "audio/"), Foreign: e.Flags&discordgo.MessageFlagsIsVoiceMessage == 0,
		})
	}
	return c.inbox.Receive(m)
}

// interaction takes a slash command or a button. The answer follows as an ordinary message, through the outbox.
func (c *connection) interaction(ctx context.Context, i *discordgo.Interaction) (bool, error) {
	m, user := chat.Message{ID: i.ID}, i.User
	if i.Member != nil {
		m.Group, user = i.ChannelID, i.Member.User
	}
	var response struct {
		Type discordgo.InteractionResponseType `json:"type"`
		Data *outgoing                         `json:"data,omitempty"`
	}
	switch data := i.Data.(type) {
	case discordgo.ApplicationCommandInteractionData:
		m.Text, m.Invoked = "/"+data.Name, true
		echo := content(chat.Part{Text: m.Text})
		response.Type, response.Data = discordgo.InteractionResponseChannelMessageWithSource, &echo
		echo.Flags |= discordgo.MessageFlagsEphemeral
		for _, option := range data.Options {
			rest, _ := option.Value.(string)
			m.Text += " " + rest
		}
	case discordgo.MessageComponentInteractionData:
		m.Text, m.Pressed, response.Type = data.CustomID, true, discordgo.InteractionResponseDeferredMessageUpdate
		if chat.Settles(m.Text) && i.Message != nil {
			bare := content(chat.Part{Text: i.Message.Content})
			response.Type, response.Data = discordgo.InteractionResponseUpdateMessage, &bare
		}
	}
	if user == nil {
		return false, nil
	}
	m.From = user.ID
	accepted, err := c.inbox.Receive(m)
	if accepted {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		// Without it Discord shows a warning, and the command has run all the same.
		_, _ = c.rest.RequestWithBucketID(http.MethodPost, discordgo.EndpointInteractionResponse(i.ID, i.Token), response, "interactions", discordgo.WithContext(ctx))
	}
	return accepted, err
}
