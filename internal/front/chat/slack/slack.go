// Package slack is the wire of Slack's Web API and Socket Mode.
package slack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/slack-go/slack"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/chat/markup"
)

// Driver returns Slack's driver.
func Driver() chat.Driver {
	return chat.Driver{Secrets: []string{"SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"}, Dialect: markup.Slack, Open: open}
}

// Manifest describes the Slack app, for pasting at api.slack.com/apps.
const Manifest = `display_information:
  name: Weft
features:
  bot_user: {display_name: Weft, always_online: true}
  app_home: {messages_tab_enabled: true, messages_tab_read_only_enabled: false}
  slash_commands:
    - {command: /weft, description: Run a Weft command, usage_hint: "stop, new, status, help"}
oauth_config:
  scopes:
    bot: [app_mentions:read, channels:history, groups:history, im:history, mpim:history, im:write,
      chat:write, commands, files:read, files:write, reactions:write, users:read]
settings:
  socket_mode_enabled: true
  interactivity: {is_enabled: true}
  event_subscriptions:
    bot_events: [app_mention, message.channels, message.groups, message.im, message.mpim]`

type service struct {
	api     *slack.Client
	network egress.Service
	files   *http.Client
	// direct holds each person's direct channel, and names their name.
	direct, names sync.Map
}

func open(link chat.Link) (chat.Service, error) {
	url := cmp.Or(link.URL, "https://slack.com/api") + "/"
	s := &service{network: link.Network.Service(url, "*.slack.com")}
	s.api = slack.New(link.Tokens[0], slack.OptionAppLevelToken(link.Tokens[1]), slack.OptionAPIURL(url), slack.OptionHTTPClient(s.network.Client(nil)))
	s.files = link.Network.Service(url, "files.slack.com").Client(func(req *http.Request) { req.Header.Set("Authorization", "Bearer "+link.Tokens[0]) })
	return s, nil
}

func classify(err error) error {
	if flood, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return chat.Wait(flood.RetryAfter)
	}
	// These pass, or are mended by a new token.
	passing := strings.Fields(`ratelimited rate_limited internal_error fatal_error service_unavailable request_timeout
		invalid_auth not_authed token_revoked token_expired account_inactive`)
	if reply, ok := errors.AsType[slack.SlackErrorResponse](err); ok && !slices.Contains(passing, reply.Err) {
		return chat.Refuse(err)
	}
	return err
}

// in does something in the Slack channel of a chat.
func (s *service) in(ctx context.Context, to chat.Address, do func(channel string) error) error {
	if !to.Direct() {
		return classify(do(to.ID))
	}
	id, known := s.direct.Load(to.ID)
	if !known {
		opened, _, _, err := s.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{to.ID}})
		if err != nil {
			return classify(err)
		}
		id = opened.ID
		s.direct.Store(to.ID, id)
	}
	return classify(do(id.(string)))
}

func content(part chat.Part) []slack.MsgOption {
	blocks := []slack.Block{section(part.Text)}
	var buttons []slack.BlockElement
	for i, b := range part.Buttons {
		buttons = append(buttons, slack.NewButtonBlockElement(fmt.Sprint("weft-", i), b.Command, slack.NewTextBlockObject(slack.PlainTextType, b.Label, false, false)))
	}
	options := []slack.MsgOption{slack.MsgOptionText(part.Text, false), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(), slack.MsgOptionParse(false)}
	if len(buttons) > 0 {
		options = append(options, slack.MsgOptionBlocks(append(blocks, slack.NewActionBlock("", buttons...))...))
	}
	return options
}

// section is verbatim, or else Slack would turn "@channel" into a mention.
func section(text string) slack.Block {
	return slack.NewSectionBlock(&slack.TextBlockObject{Type: slack.MarkdownType, Text: text, Verbatim: true}, nil, nil)
}

func (s *service) Send(ctx context.Context, to chat.Address, part chat.Part) (id string, err error) {
	options := content(part)
	if to.Thread != "" {
		options = append(options, slack.MsgOptionTS(to.Thread))
	}
	err = s.in(ctx, to, func(channel string) (err error) {
		_, id, err = s.api.PostMessageContext(ctx, channel, options...)
		return err
	})
	return id, err
}

func (s *service) Edit(ctx context.Context, to chat.Address, id string, part chat.Part) error {
	// An edit has no switch for previews, so text with an address goes out as a new message.
	if strings.Contains(part.Text, "://") || strings.Contains(part.Text, "www.") {
		return chat.Refuse(errors.ErrUnsupported)
	}
	return s.in(ctx, to, func(channel string) error {
		_, _, _, err := s.api.UpdateMessageContext(ctx, channel, id, content(part)...)
		return err
	})
}

func (s *service) Delete(ctx context.Context, to chat.Address, id string) error {
	return s.in(ctx, to, func(channel string) error {
		_, _, err := s.api.DeleteMessageContext(ctx, channel, id)
		return err
	})
}

func (s *service) Upload(ctx context.Context, to chat.Address, _, name string, data []byte) error {
	return s.in(ctx, to, func(channel string) error {
		_, err := s.api.UploadFileContext(ctx, slack.UploadFileParameters{
			Reader: bytes.NewReader(data), FileSize: len(data), Filename: name, Title: name, Channel: channel, ThreadTimestamp: to.Thread,
		})
		return err
	})
}

func (s *service) Fetch(ctx context.Context, file chat.Attachment) ([]byte, error) {
	return chat.Download(ctx, s.files, file.Ref)
}

func (s *service) Signal(ctx context.Context, to chat.Address, message string, stage chat.Stage) error {
	if stage == chat.Busy {
		return nil
	}
	return s.in(ctx, to, func(channel string) error {
		item := slack.NewRefToMessage(channel, message)
		if stage == chat.Began {
			return s.api.AddReactionContext(ctx, "eyes", item)
		}
		return errors.Join(s.api.RemoveReactionContext(ctx, "eyes", item), s.api.AddReactionContext(ctx, "white_check_mark", item))
	})
}
