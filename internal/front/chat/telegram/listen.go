package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/front/chat"
)

const (
	pollSeconds = 30
	patience    = 10 * time.Second
)

// Listen polls by itself: the library confirms an update when it hands it out, which is before it is stored.
func (s *service) Listen(ctx context.Context, in *chat.Inbox) error {
	me, err := s.introduce(ctx)
	if err != nil {
		return err
	}
	// The first poll does not wait, so that the channel's health is known at once.
	for offset, wait := int64(0), 0; ; wait = pollSeconds {
		began := time.Now()
		updates, err := s.poll(ctx, offset, wait)
		if err != nil {
			return err
		}
		in.Up("@" + me.Username)
		offset = 0 // all before it is confirmed now, and after an idle week the ids start anywhere
		for _, raw := range updates {
			var head struct {
				ID int64 `json:"update_id"`
			}
			var update models.Update
			if err := errors.Join(json.Unmarshal(raw, &head), json.Unmarshal(raw, &update)); err != nil {
				slog.Warn("Telegram sent an update that could not be read", "error", err)
			} else if err := s.handle(ctx, in, me, update); err != nil {
				return err
			}
			offset = head.ID + 1
		}
		if len(updates) == 0 && wait > 0 { // a server that does not hold the poll must not be hammered
			chat.Sleep(ctx, 250*time.Millisecond-time.Since(began))
		}
	}
}

func (s *service) introduce(ctx context.Context) (*models.User, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	me, err := s.bot.GetMe(ctx)
	if errors.Is(err, bot.ErrorUnauthorized) || errors.Is(err, bot.ErrorNotFound) {
		return nil, errors.New("Telegram does not know the token; save the right one with `weft secret set TELEGRAM_BOT_TOKEN`, then run `weft refresh`")
	} else if errors.As(err, new(*bot.TooManyRequestsError)) {
		return nil, classify(err)
	}
	if err == nil && !s.menu {
		var commands []models.BotCommand
		for _, c := range agent.Commands() {
			commands = append(commands, models.BotCommand{Command: c.Name[1:], Description: c.Help})
		}
		s.menu, _ = s.bot.SetMyCommands(ctx, &bot.SetMyCommandsParams{Commands: commands}) // commands work without the menu
	}
	return me, err
}

func (s *service) poll(ctx context.Context, offset int64, wait int) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(wait)*time.Second+patience)
	defer cancel()
	body := fmt.Sprintf(`{"offset":%d,"timeout":%d,"allowed_updates":["message","callback_query"]}`, offset, wait)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/bot"+s.bot.Token()+"/getUpdates", strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the token has a stray character")
	}
	req.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, which holds the token
	}
	defer response.Body.Close()
	var reply struct {
		OK          bool
		Result      []json.RawMessage
		Description string
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, chat.MaxFile)).Decode(&reply)
	switch {
	case response.StatusCode == http.StatusConflict:
		return nil, fmt.Errorf("another program takes this bot's messages; stop it, or remove its webhook (409 %s)", reply.Description)
	case reply.Parameters.RetryAfter > 0:
		return nil, chat.Wait(time.Duration(reply.Parameters.RetryAfter) * time.Second)
	case err != nil || !reply.OK:
		return nil, fmt.Errorf("Telegram gave no updates: %s", cmp.Or(reply.Description, response.Status))
	}
	return reply.Result, nil
}

func (s *service) handle(ctx context.Context, in *chat.Inbox, me *models.User, update models.Update) error {
	if m := update.Message; m != nil && m.From != nil && !m.From.IsBot {
		_, err := in.Receive(read(m, me))
		return err
	}
	press := update.CallbackQuery
	if press == nil {
		return nil
	}
	asked := press.Message.Message
	if gone := press.Message.InaccessibleMessage; gone != nil {
		asked = &models.Message{ID: gone.MessageID, Chat: gone.Chat}
	} else if asked == nil {
		return nil
	}
	m := place(asked, &press.From)
	m.ID, m.Text, m.Pressed = "press-"+press.ID, press.Data, true
	accepted, err := in.Receive(m)
	if accepted { // what follows only tidies the screen
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, _ = s.bot.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: press.ID})
		if chat.Settles(press.Data) {
			_, _ = s.bot.EditMessageReplyMarkup(ctx, &bot.EditMessageReplyMarkupParams{ChatID: asked.Chat.ID, MessageID: asked.ID})
		}
	}
	return err
}

func place(m *models.Message, from *models.User) chat.Message {
	out := chat.Message{ID: strconv.Itoa(m.ID), From: strconv.FormatInt(from.ID, 10), Name: strings.TrimSpace(from.FirstName + " " + from.LastName)}
	if m.Chat.Type != models.ChatTypePrivate {
		out.Group = strconv.FormatInt(m.Chat.ID, 10)
	}
	if m.IsTopicMessage { // a plain reply has a thread's id too, to which nothing can be sent
		out.Thread = strconv.Itoa(m.MessageThreadID)
	}
	return out
}

func read(m *models.Message, me *models.User) chat.Message {
	out := place(m, m.From)
	out.Album, out.Files = m.MediaGroupID, files(m)
	out.Text, out.Mentioned = words(m, me)
	if m.Location != nil {
		out.Text = fmt.Sprintf("Location: %f, %f", m.Location.Latitude, m.Location.Longitude)
	}
	if m.Contact != nil {
		out.Quoted = fmt.Sprintf("Contact: %s %s, %s", m.Contact.FirstName, m.Contact.LastName, m.Contact.PhoneNumber)
	}
	if m.ForwardOrigin != nil || m.ViaBot != nil {
		out.Text, out.Quoted, out.Mentioned = "", strings.TrimSpace(out.Quoted+out.Text), false
	}
	// In a topic, every message replies to the one that opened it.
	if earlier := m.ReplyToMessage; earlier != nil && earlier.ForumTopicCreated == nil {
		out.Mentioned = out.Mentioned || earlier.From != nil && earlier.From.ID == me.ID
		out.Quoted = cmp.Or(out.Quoted, earlier.Text, earlier.Caption)
	}
	if m.Quote != nil {
		out.Quoted = m.Quote.Text
	}
	return out
}

// words returns a message's text without the bot's name, and with the addresses of its links.
func words(m *models.Message, me *models.User) (text string, mentioned bool) {
	units, name := utf16.Encode([]rune(m.Text+m.Caption)), "@"+strings.ToLower(me.Username)
	var out strings.Builder
	at := 0
	for _, e := range append(m.Entities, m.CaptionEntities...) {
		end := e.Offset + e.Length
		if e.Offset < at || end > len(units) || e.Length <= 0 {
			continue
		}
		part := string(utf16.Decode(units[e.Offset:end]))
		switch command, addressee, _ := strings.Cut(strings.ToLower(part), "@"); {
		case e.Type == models.MessageEntityTypeTextLink:
			part += " (" + e.URL + ")"
		case e.Type != models.MessageEntityTypeMention && e.Type != models.MessageEntityTypeBotCommand:
			continue
		case "@"+addressee == name || addressee == "" && e.Offset == 0:
			part, mentioned = command, true
		}
		out.WriteString(string(utf16.Decode(units[at:e.Offset])) + part)
		at = end
	}
	return out.String() + string(utf16.Decode(units[at:])), mentioned
}

func files(m *models.Message) []chat.Attachment {
	switch {
	case len(m.Photo) > 0:
		largest := m.Photo[len(m.Photo)-1]
		return []chat.Attachment{{Ref: largest.FileID, Name: "photo.jpg", Size: int64(largest.FileSize)}}
	case m.Document != nil:
		return []chat.Attachment{{Ref: m.Document.FileID, Name: m.Document.FileName, Size: m.Document.FileSize}}
	case m.Voice != nil:
		return []chat.Attachment{{Ref: m.Voice.FileID, Name: "voice.ogg", Size: m.Voice.FileSize, Voice: true, Foreign: m.ForwardOrigin != nil}}
	case m.Audio != nil:
		return []chat.Attachment{{Ref: m.Audio.FileID, Name: cmp.Or(m.Audio.FileName, "audio.mp3"), Size: m.Audio.FileSize, Voice: true, Foreign: true}}
	case m.Video != nil:
		return []chat.Attachment{{Ref: m.Video.FileID, Name: cmp.Or(m.Video.FileName, "video.mp4"), Size: m.Video.FileSize}}
	}
	return nil
}
