package chattest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

// WhatsApp starts what whatsapp/internal/standin takes its events from: this
// fake stands behind whatsmeow, not on the wire. The linked number is 42, and
// every message that it sends comes back as an event.
func WhatsApp(t testing.TB) *Fake {
	return start(t, "whatsapp", nil, func(f *Fake) wire { return &whatsApp{Fake: f} })
}

type whatsApp struct {
	*Fake
	events []whatsAppEvent
	drops  int
}

type whatsAppEvent struct {
	Info    object
	Message any
	History bool
}

func (a *whatsApp) op(r *http.Request) string {
	return strings.Replace(path.Base(r.URL.Path), "next", "poll", 1)
}

func (a *whatsApp) drop() { a.drops++ }

// say addresses people by their hidden ids, which are 70 and the number.
func (a *whatsApp) say(id string, s Said) {
	around := object{"isForwarded": s.Forwarded}
	if s.Mention {
		s.Text, around["mentionedJID"] = "@7042 "+s.Text, []string{"7042@lid"}
	}
	media := object{"directPath": "/files/" + id, "fileLength": s.Size, "contextInfo": around}
	message := object{"extendedTextMessage": object{"text": s.Text, "contextInfo": around}}
	switch {
	case s.Voice:
		message, media["PTT"] = object{"audioMessage": media}, true
	case strings.HasSuffix(s.FileName, ".png"):
		message, media["caption"] = object{"imageMessage": media}, s.Text
	case s.FileName != "":
		message, media["caption"], media["fileName"] = object{"documentMessage": media}, s.Text, s.FileName
	}
	info := object{"ID": id, "Chat": "70" + cmp.Or(s.To, s.From) + "@lid", "Sender": "70" + s.From + "@lid", "SenderAlt": s.From + "@s.whatsapp.net", "IsFromMe": s.From == "42", "PushName": "Person" + s.From}
	if s.Group != "" {
		info["Chat"], info["IsGroup"] = s.Group+"@g.us", true
	}
	a.events = append(a.events, whatsAppEvent{info, message, s.History})
}

func (a *whatsApp) press(id, from string, _ Sent, data string) {
	a.say(id, Said{From: from, Text: data})
}

func (a *whatsApp) serve(w http.ResponseWriter, r *http.Request, fault Fault) {
	body, _ := io.ReadAll(r.Body)
	switch op := a.op(r); {
	case fault == Flood:
		w.WriteHeader(http.StatusTooManyRequests)
	case fault == Rejected:
		w.WriteHeader(http.StatusBadRequest)
	case op == "poll":
		a.poll(w, r)
	case op == "send":
		a.locked(func() { a.send(r.FormValue("to"), r.FormValue("id"), body) })
	case op == "upload":
		a.locked(func() { id := a.nextID(); a.files[id], body = body, []byte(id) })
		_, _ = w.Write(body)
	default:
		a.locked(func() { body = a.files[op] })
		_, _ = w.Write(body)
	}
}

func (a *whatsApp) poll(w http.ResponseWriter, r *http.Request) {
	var drops int
	a.locked(func() {
		if drops = a.drops; len(a.events) > 0 && a.events[0].Info["ID"] == r.FormValue("ack") {
			a.events = slices.Delete(a.events, 0, 1)
		}
	})
	a.await(r, time.Hour, func() bool { return len(a.events) > 0 || a.drops != drops })
	a.locked(func() {
		if len(a.events) == 0 || a.drops != drops {
			panic(http.ErrAbortHandler)
		}
		respond(w, http.StatusOK, a.events[0])
	})
}

func (a *whatsApp) send(to, id string, body []byte) {
	type media struct{ URL, FileName string }
	var in struct {
		Conversation                  string
		ImageMessage, DocumentMessage media
		ProtocolMessage               struct{ Key struct{ ID string } }
		EditedMessage                 struct {
			Message struct {
				ProtocolMessage struct {
					Key           struct{ ID string }
					EditedMessage struct{ Conversation string }
				}
			}
		}
		ExtendedTextMessage json.RawMessage
	}
	if json.Unmarshal(body, &in) != nil { // a killed client's half of a request
		return
	}
	if in.ExtendedTextMessage != nil {
		a.breach("an extended text can carry a preview: %s", body)
	}
	echo := whatsAppEvent{Info: object{"ID": id, "Chat": to, "Sender": "42@s.whatsapp.net", "IsFromMe": true}, Message: json.RawMessage(body)}
	time.AfterFunc(100*time.Millisecond, func() { a.locked(func() { a.events = append(a.events, echo) }) })
	chat, _, _ := strings.Cut(to, "@")
	m := Sent{ID: id, Chat: chat, Raw: in.Conversation, Text: in.Conversation, Buttons: map[string]string{}}
	if file := cmp.Or(in.ImageMessage, in.DocumentMessage); file.URL != "" {
		m.FileName, m.File = cmp.Or(file.FileName, "photo"), a.files[file.URL]
	}
	for line := range strings.SplitSeq(m.Text, "\n") {
		if label, command, ok := strings.Cut(line, ": send "); ok {
			m.Buttons[label] = command
		}
	}
	switch edit := in.EditedMessage.Message.ProtocolMessage; {
	case a.find(edit.Key.ID) != nil:
		old := a.find(edit.Key.ID)
		old.Raw, old.Text, old.Edits = edit.EditedMessage.Conversation, edit.EditedMessage.Conversation, old.Edits+1
	case in.ProtocolMessage.Key.ID != "":
		a.remove(in.ProtocolMessage.Key.ID)
	case a.find(id) == nil:
		a.add(m)
	}
}
