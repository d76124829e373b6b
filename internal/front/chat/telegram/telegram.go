// Package telegram is the wire of Telegram's Bot API.
package telegram

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/chat/markup"
)

// Driver returns Telegram's driver.
func Driver() chat.Driver {
	return chat.Driver{Secrets: []string{"TELEGRAM_BOT_TOKEN"}, Dialect: markup.Telegram, Open: open}
}

type service struct {
	bot    *bot.Bot
	client *http.Client
	url    string
	// menu says that the commands have been registered.
	menu bool
}

func open(link chat.Link) (_ chat.Service, err error) {
	s := &service{url: cmp.Or(link.URL, "https://api.telegram.org")}
	s.client = link.Network.Service(s.url).Client(nil)
	s.bot, err = bot.New(link.Tokens[0], bot.WithServerURL(s.url), bot.WithHTTPClient(time.Minute, s.client), bot.WithSkipGetMe())
	return s, err
}

func classify(err error) error {
	if flood, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		return chat.Wait(time.Duration(flood.RetryAfter) * time.Second)
	}
	if errors.Is(err, bot.ErrorBadRequest) || errors.Is(err, bot.ErrorForbidden) || errors.As(err, new(*bot.MigrateError)) {
		return chat.Refuse(err)
	}
	return err
}

// number reads an id that Telegram gave. An empty one is 0, which is left out of a request.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

func keyboard(part chat.Part) models.ReplyMarkup {
	if len(part.Buttons) == 0 {
		return nil
	}
	var row []models.InlineKeyboardButton
	for _, b := range part.Buttons {
		row = append(row, models.InlineKeyboardButton{Text: b.Label, CallbackData: b.Command})
	}
	return &models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{row}}
}

func noPreview() *models.LinkPreviewOptions {
	return &models.LinkPreviewOptions{IsDisabled: bot.True()}
}

func (s *service) Send(ctx context.Context, to chat.Address, part chat.Part) (string, error) {
	params := &bot.SendMessageParams{
		ChatID: to.ID, MessageThreadID: number(to.Thread), Text: part.Text, ParseMode: models.ParseModeHTML,
		LinkPreviewOptions: noPreview(), ReplyMarkup: keyboard(part),
	}
	if part.Answers != "" {
		params.ReplyParameters = &models.ReplyParameters{MessageID: number(part.Answers), AllowSendingWithoutReply: true}
	}
	sent, err := s.bot.SendMessage(ctx, params)
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok { // the group has become a supergroup
		params.ChatID, params.ReplyParameters = moved.MigrateToChatID, nil
		sent, err = s.bot.SendMessage(ctx, params)
	}
	if err != nil {
		return "", classify(err)
	}
	return strconv.Itoa(sent.ID), nil
}

func (s *service) Edit(ctx context.Context, to chat.Address, id string, part chat.Part) error {
	_, err := s.bot.EditMessageText(ctx, &bot.EditMessageTextParams{
		ChatID: to.ID, MessageID: number(id), Text: part.Text, ParseMode: models.ParseModeHTML, LinkPreviewOptions: noPreview(), ReplyMarkup: keyboard(part),
	})
	if errors.Is(err, bot.ErrorBadRequest) && strings.Contains(err.Error(), "message is not modified") {
		return nil
	}
	return classify(err)
}

func (s *service) Draft(ctx context.Context, to chat.Address, draft int64, text string) error {
	// A draft has no switch for previews, so one that might hold a link is shown by edits.
	if !to.Direct() || mayLink(text) {
		return chat.Refuse(errors.ErrUnsupported)
	}
	_, err := s.bot.SendMessageDraft(ctx, &bot.SendMessageDraftParams{
		ChatID: to.ID, MessageThreadID: number(to.Thread), DraftID: strconv.FormatInt(draft, 10), Text: text, ParseMode: models.ParseModeHTML,
	})
	if errors.Is(err, bot.ErrorNotFound) { // an older Bot API server
		return chat.Refuse(err)
	}
	return classify(err)
}

// mayLink reports whether text has a scheme, or a dot inside a word.
func mayLink(text string) bool {
	for word := range strings.FieldsSeq(text) {
		if strings.Contains(strings.Trim(word, ".…"), ".") || strings.Contains(word, "://") {
			return true
		}
	}
	return false
}

func (s *service) Delete(ctx context.Context, to chat.Address, id string) error {
	_, err := s.bot.DeleteMessage(ctx, &bot.DeleteMessageParams{ChatID: to.ID, MessageID: number(id)})
	return classify(err)
}

func (s *service) Upload(ctx context.Context, to chat.Address, _, name string, data []byte) error {
	const maxPhoto = 10_000_000
	file := func() models.InputFile { return &models.InputFileUpload{Filename: name, Data: bytes.NewReader(data)} }
	if kind := http.DetectContentType(data); len(data) <= maxPhoto && (kind == "image/png" || kind == "image/jpeg") {
		// A picture of an odd shape is refused as a photo, and taken as a document.
		if _, err := s.bot.SendPhoto(ctx, &bot.SendPhotoParams{ChatID: to.ID, MessageThreadID: number(to.Thread), Photo: file()}); !errors.Is(err, bot.ErrorBadRequest) {
			return classify(err)
		}
	}
	_, err := s.bot.SendDocument(ctx, &bot.SendDocumentParams{ChatID: to.ID, MessageThreadID: number(to.Thread), Document: file()})
	return classify(err)
}

func (s *service) Fetch(ctx context.Context, file chat.Attachment) ([]byte, error) {
	found, err := s.bot.GetFile(ctx, &bot.GetFileParams{FileID: file.Ref})
	if err != nil {
		return nil, classify(err)
	}
	return chat.Download(ctx, s.client, s.bot.FileDownloadLink(found))
}

func (s *service) Signal(ctx context.Context, to chat.Address, _ string, stage chat.Stage) error {
	if stage == chat.Ended {
		return nil
	}
	_, err := s.bot.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: to.ID, MessageThreadID: number(to.Thread), Action: models.ChatActionTyping})
	return classify(err)
}
