package bridge

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"
)

type message struct {
	ID        string `json:"id"`
	Group     string `json:"group,omitempty"`
	From      string `json:"from"`
	Name      string `json:"name,omitempty"`
	Text      string `json:"text,omitempty"`
	Quoted    string `json:"quoted,omitempty"`
	Files     []file `json:"files,omitempty"`
	Mentioned bool   `json:"mentioned,omitempty"`
}

type file struct {
	Ref     string `json:"ref"`
	Name    string `json:"name"`
	Size    uint32 `json:"size,omitempty"`
	Voice   bool   `json:"voice,omitempty"`
	Foreign bool   `json:"foreign,omitempty"`
}

// Handle takes one of whatsmeow's events, and reports whether it may be acknowledged.
func (b *Bridge) Handle(event any) bool {
	switch e := event.(type) {
	case *events.Connected:
		b.write(line{Op: "up", ID: b.device.GetJID().User})
	case *events.Disconnected:
		b.write(line{Op: "down", Error: "the connection was lost"})
	case *events.KeepAliveTimeout:
		if e.ErrorCount > 1 {
			b.write(line{Op: "down", Error: "WhatsApp stopped answering"})
		}
	case *events.LoggedOut:
		b.write(line{Op: "down", Error: "the device was unlinked; run `weft pair whatsapp`", Refused: true})
	case *events.ClientOutdated:
		b.write(line{Op: "down", Error: "WhatsApp finds this weft-whatsapp too old; build it with a newer whatsmeow, then run `weft refresh`", Refused: true})
	case *events.TemporaryBan:
		b.write(line{Op: "down", Error: e.String() + "; run `weft refresh` after that", Refused: true})
	case events.PermanentDisconnect:
		b.write(line{Op: "down", Error: e.PermanentDisconnectDescription()})
	case *events.Message:
		if m := b.read(e); m != nil {
			return b.pass(m)
		}
	}
	return true
}

// pass reports whether Weft has stored the message.
func (b *Bridge) pass(m *message) bool {
	seq, stored := b.seq.Add(1), make(chan struct{})
	b.waiting.Store(seq, stored)
	b.write(line{Op: "message", Seq: seq, Message: m})
	select {
	case <-stored:
		return true
	case <-b.gone:
		return false
	}
}

func (b *Bridge) isMe(jid types.JID) bool {
	jid = jid.ToNonAD()
	return !jid.IsEmpty() && (jid == b.device.GetJID().ToNonAD() || jid == b.device.GetLID().ToNonAD())
}

// sender is a phone number where one is known, and otherwise WhatsApp's hidden id.
func (b *Bridge) sender(info types.MessageInfo) string {
	if info.IsFromMe {
		return b.device.GetJID().User
	}
	known := []types.JID{info.Sender, info.SenderAlt}
	if info.Sender.Server == types.HiddenUserServer && b.device.LIDs != nil {
		number, _ := b.device.LIDs.GetPNForLID(context.Background(), info.Sender) // empty if it is not known
		known = append(known, number)
	}
	for _, jid := range known {
		if jid.Server == types.DefaultUserServer {
			return jid.User
		}
	}
	return info.Sender.ToNonAD().String()
}

// read returns nil for what is not addressed to Weft.
func (b *Bridge) read(e *events.Message) *message {
	info, content := e.Info, e.Message
	m := &message{ID: info.ID, From: b.sender(info), Name: info.PushName}
	switch server := info.Chat.Server; {
	case info.IsFromMe && isOwn(info.ID), e.IsEdit, e.IsViewOnce:
		return nil
	case e.SourceWebMsg != nil && e.UnavailableRequestID == "": // the account's history
		return nil
	case server == types.GroupServer:
		m.Group = info.Chat.String()
	case server != types.DefaultUserServer && server != types.HiddenUserServer: // status updates, broadcasts, channels
		return nil
	case info.IsFromMe && !b.isMe(info.Chat): // the owner, writing to a contact
		return nil
	}
	image, document, audio := content.GetImageMessage(), content.GetDocumentMessage(), content.GetAudioMessage()
	around := cmp.Or(content.GetExtendedTextMessage().GetContextInfo(), image.GetContextInfo(), document.GetContextInfo(), audio.GetContextInfo())
	m.Text, m.Quoted = words(content), words(around.GetQuotedMessage())
	m.Mentioned = isOwn(around.GetStanzaID()) || slices.ContainsFunc(around.GetMentionedJID(), func(mention string) bool {
		jid, err := types.ParseJID(mention)
		if err != nil || !b.isMe(jid) {
			return false
		}
		m.Text = strings.ReplaceAll(m.Text, "@"+jid.User, "")
		return true
	})
	if around.GetIsForwarded() {
		m.Text, m.Quoted = "", m.Text
	}
	attach := func(f file, size uint64, media *waE2E.Message) {
		packed, _ := proto.Marshal(media) // it was unmarshalled from the same form
		f.Ref, f.Size = base64.StdEncoding.EncodeToString(packed), uint32(min(size, maxFile+1))
		m.Files = append(m.Files, f)
	}
	switch {
	case image != nil:
		attach(file{Name: "photo.jpg"}, image.GetFileLength(), &waE2E.Message{ImageMessage: image})
	case document != nil:
		attach(file{Name: document.GetFileName()}, document.GetFileLength(), &waE2E.Message{DocumentMessage: document})
	case audio != nil:
		attach(file{Name: "voice.ogg", Voice: true, Foreign: !audio.GetPTT() || around.GetIsForwarded()}, audio.GetFileLength(), &waE2E.Message{AudioMessage: audio})
	}
	return m
}

func words(m *waE2E.Message) string {
	return cmp.Or(m.GetConversation(), m.GetExtendedTextMessage().GetText(), m.GetImageMessage().GetCaption(), m.GetDocumentMessage().GetCaption())
}
