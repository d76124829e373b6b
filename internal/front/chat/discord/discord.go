// Package discord is the wire of Discord's REST API and gateway.
package discord

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/chat/markup"
)

// Driver returns Discord's driver.
func Driver() chat.Driver {
	return chat.Driver{Secrets: []string{"DISCORD_BOT_TOKEN"}, Dialect: markup.Discord, Open: open}
}

// InviteLink is the address that adds the bot to a server, or "" if the token does not start with the bot's id.
func InviteLink(token string) string {
	const permissions = discordgo.PermissionViewChannel | discordgo.PermissionSendMessages | discordgo.PermissionSendMessagesInThreads |
		discordgo.PermissionAttachFiles | discordgo.PermissionReadMessageHistory
	start, _, _ := strings.Cut(token, ".")
	id, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(start, "="))
	if _, err := strconv.ParseUint(string(id), 10, 64); err != nil {
		return ""
	}
	return fmt.Sprintf("https://discord.com/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", id, int64(permissions))
}

type service struct {
	rest    *discordgo.Session
	token   string
	network egress.Service
	files   *http.Client
	// direct holds each person's direct channel.
	direct sync.Map

	// These belong to Listen.
	failedResumes int
	identified    []time.Time
	menu          bool
}

func open(link chat.Link) (chat.Service, error) {
	base, err := url.Parse(cmp.Or(link.URL, "https://discord.com/api"))
	if err != nil {
		return nil, err
	}
	s := &service{token: strings.TrimPrefix(link.Tokens[0], "Bot "), network: link.Network.Service(base.String(), "*.discord.gg")}
	s.files = link.Network.Service(link.URL, "cdn.discordapp.com", "media.discordapp.net").Client(nil)
	if s.rest, err = discordgo.New("Bot " + s.token); err != nil {
		return nil, err
	}
	s.rest.ShouldRetryOnRateLimit, s.rest.MaxRestRetries = false, 0 // the outbox does both, and can be stopped
	// The library's address is a global, with an older version in it.
	s.rest.Client = s.network.Client(func(req *http.Request) {
		req.URL.Scheme, req.URL.Host, req.Host = base.Scheme, base.Host, ""
		req.URL.Path = base.Path + "/v10" + strings.TrimPrefix(req.URL.Path, "/api/v"+discordgo.APIVersion)
	})
	return s, nil
}

func classify(err error) error {
	if flood, ok := errors.AsType[*discordgo.RateLimitError](err); ok {
		return chat.Wait(flood.RetryAfter)
	}
	if reply, ok := errors.AsType[*discordgo.RESTError](err); ok {
		return chat.ByStatus(reply.Response.StatusCode, err)
	}
	return err
}

// in does something in the Discord channel of a chat.
func (s *service) in(ctx context.Context, to chat.Address, do func(channel string, within discordgo.RequestOption) error) error {
	within := discordgo.WithContext(ctx)
	if !to.Direct() {
		return classify(do(to.ID, within))
	}
	id, known := s.direct.Load(to.ID)
	if !known {
		opened, err := s.rest.UserChannelCreate(to.ID, within)
		if err != nil {
			return classify(err)
		}
		id = opened.ID
		s.direct.Store(to.ID, id)
	}
	return classify(do(id.(string), within))
}

// An outgoing is a message with the fields that the library's own type lacks.
type outgoing struct {
	Content    string                           `json:"content"`
	Flags      discordgo.MessageFlags           `json:"flags"`
	Mentions   discordgo.MessageAllowedMentions `json:"allowed_mentions"`
	Components []discordgo.MessageComponent     `json:"components"`
	Reference  *reference                       `json:"message_reference,omitempty"`
	// Within a few minutes, Discord makes one message of those with the same nonce.
	Nonce   string `json:"nonce,omitempty"`
	Enforce bool   `json:"enforce_nonce,omitempty"`
}

type reference struct {
	ID     string `json:"message_id"`
	Strict bool   `json:"fail_if_not_exists"`
}

func content(part chat.Part) outgoing {
	m := outgoing{Content: part.Text, Flags: discordgo.MessageFlagsSuppressEmbeds, Components: []discordgo.MessageComponent{}}
	m.Mentions.Parse = []discordgo.AllowedMentionType{}
	var row discordgo.ActionsRow
	for _, b := range part.Buttons {
		row.Components = append(row.Components, discordgo.Button{Label: b.Label, CustomID: b.Command, Style: discordgo.SecondaryButton})
	}
	if len(row.Components) > 0 {
		m.Components = append(m.Components, row)
	}
	return m
}

func fresh(part chat.Part) outgoing {
	m, sum := content(part), sha256.Sum256([]byte(part.Key))
	if m.Nonce, m.Enforce = fmt.Sprintf("%x", sum[:12]), true; part.Answers != "" {
		m.Reference = &reference{ID: part.Answers}
	}
	return m
}

func (s *service) Send(ctx context.Context, to chat.Address, part chat.Part) (string, error) {
	var sent struct{ ID string }
	err := s.in(ctx, to, func(channel string, within discordgo.RequestOption) error {
		reply, err := s.rest.Request(http.MethodPost, discordgo.EndpointChannelMessages(channel), fresh(part), within)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply, &sent)
	})
	return sent.ID, err
}

func (s *service) Edit(ctx context.Context, to chat.Address, id string, part chat.Part) error {
	return s.in(ctx, to, func(channel string, within discordgo.RequestOption) error {
		_, err := s.rest.RequestWithBucketID(http.MethodPatch, discordgo.EndpointChannelMessage(channel, id), content(part), discordgo.EndpointChannelMessage(channel, ""), within)
		return err
	})
}

func (s *service) Delete(ctx context.Context, to chat.Address, id string) error {
	return s.in(ctx, to, func(channel string, within discordgo.RequestOption) error {
		return s.rest.ChannelMessageDelete(channel, id, within)
	})
}

func (s *service) Upload(ctx context.Context, to chat.Address, key, name string, data []byte) error {
	kind, body, err := discordgo.MultipartBodyWithJSON(fresh(chat.Part{Key: key}), []*discordgo.File{{Name: name, ContentType: http.DetectContentType(data), Reader: bytes.NewReader(data)}})
	if err != nil {
		return err
	}
	return s.in(ctx, to, func(channel string, within discordgo.RequestOption) error {
		route := discordgo.EndpointChannelMessages(channel)
		_, err := s.rest.RequestWithLockedBucket(http.MethodPost, route, kind, body, s.rest.Ratelimiter.LockBucket(route), 0, within)
		return err
	})
}

func (s *service) Fetch(ctx context.Context, file chat.Attachment) ([]byte, error) {
	return chat.Download(ctx, s.files, file.Ref)
}

func (s *service) Signal(ctx context.Context, to chat.Address, _ string, stage chat.Stage) error {
	if stage == chat.Ended {
		return nil
	}
	return s.in(ctx, to, func(channel string, within discordgo.RequestOption) error {
		return s.rest.ChannelTyping(channel, within)
	})
}
