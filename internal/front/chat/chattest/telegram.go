package chattest

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

const telegramToken = "1:telegram-token"

// Telegram starts a fake Bot API.
func Telegram(t testing.TB) *Fake {
	return start(t, "telegram", []string{"TELEGRAM_BOT_TOKEN=" + telegramToken}, func(f *Fake) wire { return &telegram{Fake: f} })
}

type telegram struct {
	*Fake
	updates     []object
	last, drops int
}

func (g *telegram) op(r *http.Request) string {
	if op := map[string]string{"sendMessage": "send", "getUpdates": "poll", "sendChatAction": "typing", "sendMessageDraft": "draft"}[path.Base(r.URL.Path)]; op != "" {
		return op
	}
	return path.Base(r.URL.Path)
}

func (g *telegram) drop() { g.drops++ }

func (g *telegram) push(kind string, value object) {
	g.last++
	g.updates = append(g.updates, object{"update_id": g.last, kind: value})
}

func telegramMessage(id, chat, thread string) object {
	kind := map[bool]string{true: "supergroup", false: "private"}[isGroup(chat)]
	return object{"message_id": number(id), "date": 1, "chat": object{"id": number(chat), "type": kind}, "message_thread_id": number(thread), "is_topic_message": thread != ""}
}

func (g *telegram) say(id string, s Said) {
	m := telegramMessage(id, s.chat(), s.Thread)
	m["from"], m["media_group_id"] = object{"id": number(s.From), "first_name": "Person" + s.From}, s.Album
	text, entities := "text", "entities"
	if file := (object{"file_id": id, "file_name": s.FileName, "file_size": s.Size}); s.FileName != "" {
		switch text, entities = "caption", "caption_entities"; {
		case s.Voice:
			m["voice"] = file
		case strings.HasSuffix(s.FileName, ".png"):
			m["photo"] = []object{{"file_id": "thumbnail"}, file}
		default:
			m["document"] = file
		}
	}
	if m[text] = s.Text; s.Mention {
		m[text], m[entities] = "@Weft_Bot "+s.Text, []object{{"type": "mention", "offset": 0, "length": 9}}
	}
	if s.Forwarded {
		m["forward_origin"] = object{"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
	}
	g.push("message", m)
}

func (g *telegram) press(id, from string, on Sent, data string) {
	g.push("callback_query", object{"id": id, "from": object{"id": number(from)}, "data": data, "message": telegramMessage(on.ID, on.Chat, on.Thread)})
}

func (g *telegram) serve(w http.ResponseWriter, r *http.Request, fault Fault) {
	fail := func(status int, description string) {
		respond(w, status, object{"ok": false, "error_code": status, "description": description})
	}
	switch {
	case fault == Flood:
		respond(w, http.StatusTooManyRequests, object{"ok": false, "error_code": 429, "description": "Too Many Requests: retry after 1", "parameters": object{"retry_after": 1}})
	case fault == Conflict:
		fail(http.StatusConflict, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running")
	case fault == Rejected:
		fail(http.StatusBadRequest, "Bad Request: can't parse entities")
	case strings.HasPrefix(r.URL.Path, "/file/bot"+telegramToken+"/"):
		var data []byte
		g.locked(func() { data = g.files[path.Base(r.URL.Path)] })
		_, _ = w.Write(data)
	case path.Dir(r.URL.Path) != "/bot"+telegramToken:
		fail(http.StatusUnauthorized, "Unauthorized")
	case g.op(r) == "poll":
		g.poll(w, r)
	case r.ParseMultipartForm(1<<26) != nil && r.ContentLength != 0: // a killed client's half of a request
		fail(http.StatusBadRequest, "Bad Request")
	default:
		g.locked(func() {
			if result, refusal := g.call(r); refusal != "" {
				fail(http.StatusBadRequest, "Bad Request: "+refusal)
			} else {
				respond(w, http.StatusOK, object{"ok": true, "result": result})
			}
		})
	}
}

func (g *telegram) poll(w http.ResponseWriter, r *http.Request) {
	var params struct{ Offset, Timeout int }
	_ = json.NewDecoder(r.Body).Decode(&params) // all of them are optional
	var drops int
	g.locked(func() {
		drops = g.drops
		g.updates = slices.DeleteFunc(g.updates, func(u object) bool { return u["update_id"].(int) < params.Offset })
	})
	g.await(r, time.Duration(params.Timeout)*time.Second, func() bool { return len(g.updates) > 0 || g.drops != drops })
	g.locked(func() {
		if g.drops != drops {
			panic(http.ErrAbortHandler)
		}
		respond(w, http.StatusOK, object{"ok": true, "result": append([]object{}, g.updates[:min(len(g.updates), 100)]...)})
	})
}

func (g *telegram) call(r *http.Request) (result any, refusal string) {
	m := Sent{Chat: r.FormValue("chat_id"), Thread: r.FormValue("message_thread_id"), Raw: r.FormValue("text"), Buttons: map[string]string{}}
	method, old := path.Base(r.URL.Path), g.find(r.FormValue("message_id"))
	if method == "sendMessage" || method == "editMessageText" || method == "sendMessageDraft" {
		var err error
		if m.Text, err = Read("telegram", m.Raw); err != nil || r.FormValue("parse_mode") != "HTML" {
			g.breach("%v: %.200s", err, m.Raw)
			return nil, "can't parse entities"
		}
		if !strings.Contains(r.FormValue("link_preview_options"), `"is_disabled":true`) && strings.Contains(m.Raw, "://") {
			g.breach("a link gets a preview: %s", m.Raw)
		}
	}
	var markup struct {
		Rows [][]struct {
			Text string
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	_ = json.Unmarshal([]byte(r.FormValue("reply_markup")), &markup) // it is optional
	for _, button := range slices.Concat(markup.Rows...) {
		if m.Buttons[button.Text] = button.Data; button.Data == "" || len(button.Data) > 64 {
			return nil, "BUTTON_DATA_INVALID"
		}
	}
	switch method {
	case "getMe":
		return object{"id": 1, "is_bot": true, "first_name": "Weft", "username": "weft_bot"}, ""
	case "getFile":
		return object{"file_id": r.FormValue("file_id"), "file_path": "documents/" + r.FormValue("file_id")}, ""
	case "sendMessageDraft":
		if isGroup(m.Chat) || number(r.FormValue("draft_id")) == 0 {
			return nil, "TEXTDRAFT_PEER_INVALID"
		}
	case "sendPhoto", "sendDocument":
		if m.FileName, m.File = upload(r, strings.ToLower(method[4:])); len(m.File) == 0 {
			return nil, "file must be non-empty"
		}
		fallthrough
	case "sendMessage":
		return telegramMessage(g.add(m).ID, m.Chat, m.Thread), ""
	case "editMessageText", "editMessageReplyMarkup":
		switch {
		case old == nil:
			return nil, "message to edit not found"
		case old.Raw == m.Raw:
			return nil, "message is not modified"
		case m.Raw != "":
			old.Raw, old.Text, old.Edits = m.Raw, m.Text, old.Edits+1
		}
		old.Buttons = m.Buttons
		return telegramMessage(old.ID, old.Chat, old.Thread), ""
	case "deleteMessage":
		g.remove(r.FormValue("message_id"))
	case "sendChatAction", "answerCallbackQuery", "setMyCommands":
	default:
		g.breach("no method %s", method)
	}
	return true, ""
}
