package chattest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
)

// Slack starts a fake Web API with Socket Mode. A direct channel's id is D and the person's.
func Slack(t testing.TB) *Fake {
	return start(t, "slack", []string{"SLACK_BOT_TOKEN=xoxb-test", "SLACK_APP_TOKEN=xapp-test"}, func(f *Fake) wire { return &slack{Fake: f, uploads: map[string]*Sent{}} })
}

type slack struct {
	*Fake
	sockets          []*socket
	waiting, history []object
	uploads          map[string]*Sent
}

func (s *slack) op(r *http.Request) string {
	name := path.Base(r.URL.Path)
	return cmp.Or(map[string]string{"chat.postMessage": "send", "reactions.add": "typing", "socket": "poll"}[name], name)
}

func (s *slack) open() []*socket { return s.sockets }
func (s *slack) forget()         { s.waiting = nil }

func (s *slack) drop() {
	for _, open := range s.sockets {
		open.Close()
	}
}

func (s *slack) dismiss() {
	for _, open := range s.sockets {
		open.send(object{"type": "disconnect", "reason": "refresh_requested"})
	}
}

// push gives an event to any one of the open sockets.
func (s *slack) push(kind string, payload object) {
	envelope := object{"type": kind, "envelope_id": s.nextID(), "payload": payload}
	if s.waiting = append(s.waiting, envelope); len(s.sockets) > 0 {
		s.sockets[s.lastID%len(s.sockets)].send(envelope)
	}
}

func slackChannel(chat string) string {
	if isGroup(chat) {
		return chat
	}
	return "D" + chat
}

func (s *slack) say(id string, said Said) {
	kinds, text := []string{"message"}, strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(said.Text)
	if said.Mention {
		kinds, text = append(kinds, "app_mention"), "<@UBOT> "+text
	}
	for _, kind := range kinds {
		e := object{"type": kind, "ts": id, "user": said.From, "channel": slackChannel(said.chat()), "thread_ts": said.Thread, "text": text}
		if said.Forwarded {
			e["text"], e["attachments"] = "", []object{{"text": text, "is_share": true}}
		}
		if file := (object{"name": said.FileName, "size": said.Size, "user": said.From, "url_private_download": said.Link}); said.FileName != "" {
			if e["subtype"], e["files"] = "file_share", []object{file}; said.Voice {
				file["name"], file["mimetype"] = "audio_message.m4a", "audio/mp4"
			}
		}
		if s.push("events_api", object{"event_id": s.nextID(), "event": e}); kind == "message" {
			s.history = append(s.history, e)
		}
	}
}

func (s *slack) press(id, from string, on Sent, data string) {
	s.push("interactive", object{
		"type": "block_actions", "user": object{"id": from}, "channel": object{"id": slackChannel(on.Chat)},
		"message": object{"ts": on.ID, "thread_ts": on.Thread, "text": on.Raw}, "actions": []object{{"value": data, "action_ts": id}},
	})
}

func (s *slack) invoke(id, from, command string) {
	s.push("slash_commands", object{"command": "/weft", "text": command, "user_id": from, "channel_id": slackChannel(from), "trigger_id": id})
}

func (s *slack) hold(open *socket) {
	defer open.Close()
	pong := open.PingHandler()
	open.SetPingHandler(func(data string) (err error) {
		s.locked(func() {
			if !open.deaf {
				err = pong(data)
			}
		})
		return err
	})
	s.locked(func() {
		s.sockets = append(s.sockets, open)
		open.send(object{"type": "hello"})
		for _, envelope := range s.waiting {
			open.send(envelope)
		}
	})
	for ack := map[string]string{}; open.ReadJSON(&ack) == nil; {
		s.locked(func() {
			s.waiting = slices.DeleteFunc(s.waiting, func(e object) bool { return e["envelope_id"] == ack["envelope_id"] })
		})
	}
	s.locked(func() { s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == open }) })
}

func (s *slack) serve(w http.ResponseWriter, r *http.Request, fault Fault) {
	method, want := path.Base(r.URL.Path), "xoxb-test"
	if method == "apps.connections.open" {
		want = "xapp-test"
	}
	switch {
	case fault == Flood:
		w.Header().Set("Retry-After", "1")
		respond(w, http.StatusTooManyRequests, object{"ok": false, "error": "ratelimited"})
	case fault == Rejected:
		respond(w, http.StatusOK, object{"ok": false, "error": "invalid_blocks"})
	case method == "socket":
		if open := accept(w, r); open != nil {
			s.hold(open)
		}
	case path.Dir(r.URL.Path) == "/upload":
		s.locked(func() { _, s.uploads[method].File = upload(r, "file") })
	case cmp.Or(r.FormValue("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) != want:
		respond(w, http.StatusOK, object{"ok": false, "error": "invalid_auth"})
	case path.Dir(r.URL.Path) == "/files":
		var data []byte
		s.locked(func() { data = s.files[method] })
		_, _ = w.Write(data)
	default:
		s.locked(func() {
			reply := s.call(method, r)
			reply["ok"] = reply["error"] == nil
			respond(w, http.StatusOK, reply)
		})
	}
}

func (s *slack) call(method string, r *http.Request) object {
	channel := cmp.Or(r.FormValue("channel"), r.FormValue("channel_id"))
	if channel != "" && channel[0] != 'D' && !isGroup(channel) {
		return object{"error": "channel_not_found"}
	}
	switch method {
	case "auth.test":
		return object{"user": "weft", "user_id": "UBOT", "team": "Test"}
	case "apps.connections.open":
		return object{"url": s.socketURL("/socket")}
	case "conversations.open":
		return object{"channel": object{"id": "D" + r.FormValue("users")}}
	case "users.info":
		return object{"user": object{"real_name": "Person" + r.FormValue("user")}}
	case "conversations.history", "conversations.replies":
		messages := slices.DeleteFunc(slices.Clone(s.history), func(e object) bool {
			return e["channel"] != channel || e["thread_ts"] != r.FormValue("ts") || e["ts"].(string) <= r.FormValue("oldest")
		})
		slices.Reverse(messages)
		return object{"messages": messages}
	case "chat.postMessage", "chat.update":
		return s.write(channel, r)
	case "chat.delete":
		s.remove(r.FormValue("ts"))
	case "reactions.add", "reactions.remove":
		s.counts[method+" "+r.FormValue("name")]++
	case "files.getUploadURLExternal":
		id := s.nextID()
		s.uploads[id] = &Sent{FileName: r.FormValue("filename")}
		return object{"file_id": id, "upload_url": s.URL + "/upload/" + id}
	case "files.completeUploadExternal":
		var files []struct{ ID string }
		if json.Unmarshal([]byte(r.FormValue("files")), &files) != nil || len(files) != 1 || s.uploads[files[0].ID] == nil {
			return object{"error": "file_not_found"}
		}
		m := s.uploads[files[0].ID]
		m.Chat, m.Thread = strings.TrimPrefix(channel, "D"), r.FormValue("thread_ts")
		s.add(*m)
		return object{"files": []object{{"id": files[0].ID}}}
	default:
		s.breach("no method %s", method)
		return object{"error": "unknown_method"}
	}
	return object{}
}

func (s *slack) write(channel string, r *http.Request) object {
	m := Sent{Chat: strings.TrimPrefix(channel, "D"), Thread: r.FormValue("thread_ts"), Raw: r.FormValue("text"), Buttons: map[string]string{}}
	var blocks []struct {
		Text *struct {
			Text     string
			Verbatim bool
		}
		Elements []struct {
			Text  struct{ Text string }
			Value string
		}
	}
	_ = json.Unmarshal([]byte(r.FormValue("blocks")), &blocks) // they are optional
	for _, block := range blocks {
		if block.Text != nil {
			if m.Raw = block.Text.Text; !block.Text.Verbatim {
				s.breach("names in a section become mentions")
			}
		}
		for _, button := range block.Elements {
			m.Buttons[button.Text.Text] = button.Value
		}
	}
	var err error
	if m.Text, err = Read("slack", m.Raw); err != nil {
		s.breach("%v: %.200s", err, m.Raw)
		return object{"error": "msg_too_long"}
	}
	edit := r.FormValue("ts") != ""
	if strings.Contains(m.Raw, "://") && (edit || r.FormValue("unfurl_links") != "false" || r.FormValue("unfurl_media") != "false") || r.FormValue("link_names") != "" {
		s.breach("a link gets a preview, or a name a ping: %s", m.Raw)
	}
	if old := s.find(r.FormValue("ts")); old != nil {
		old.Raw, old.Text, old.Buttons, old.Edits = m.Raw, m.Text, m.Buttons, old.Edits+1
		return object{"ts": old.ID}
	} else if edit {
		return object{"error": "message_not_found"}
	}
	id := s.add(m).ID
	s.push("events_api", object{"event": object{"type": "message", "ts": id, "user": "UBOT", "bot_id": "B1", "channel": channel, "text": m.Raw}})
	return object{"ts": id, "channel": channel}
}
