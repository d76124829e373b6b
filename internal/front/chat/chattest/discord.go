package chattest

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// The token starts with the bot's id, 1, in base64.
const discordToken = "MQ.discord.token"

// Discord starts a fake REST API and gateway. A direct channel's id is 5 and the person's.
func Discord(t testing.TB) *Fake {
	return start(t, "discord", []string{"DISCORD_BOT_TOKEN=" + discordToken}, func(f *Fake) wire { return &discord{Fake: f, nonces: map[string]string{}} })
}

type discord struct {
	*Fake
	sockets []*socket
	// current is the socket that has the session, whose events are in log.
	current      *socket
	session      string
	log, history []object
	nonces       map[string]string
}

// op names a connection to the gateway "poll", or at the address for resuming "resume".
// There, Rejected closes the socket after RESUME and Conflict withholds HELLO. At "poll", Rejected refuses the intents.
func (d *discord) op(r *http.Request) string {
	switch path := r.URL.Path; {
	case r.Method == http.MethodPost && strings.HasSuffix(path, "/messages"):
		return "send"
	case path == "/socket/":
		return "poll"
	default:
		path = strings.TrimSuffix(path, "/")
		return path[strings.LastIndex(path, "/")+1:]
	}
}

func (d *discord) open() []*socket { return d.sockets }
func (d *discord) forget()         { d.session, d.current = "", nil }

func (d *discord) drop() {
	for _, open := range d.sockets {
		open.Close()
	}
}

func (d *discord) dismiss() {
	for _, open := range d.sockets {
		open.send(object{"op": 7})
	}
}

func (d *discord) dispatch(kind string, data any) {
	event := object{"op": 0, "t": kind, "s": len(d.log) + 1, "d": data}
	if d.log = append(d.log, event); d.current != nil {
		d.current.send(event)
	}
}

func discordChannel(chat string) string {
	if isGroup(chat) {
		return chat
	}
	return "5" + chat
}

func (d *discord) say(id string, s Said) {
	m := object{"id": id, "channel_id": discordChannel(s.chat()), "content": s.Text, "author": object{"id": s.From, "username": "Person" + s.From}}
	if s.Mention {
		m["content"], m["mentions"] = "<@1> "+s.Text, []object{{"id": "1", "username": "weft"}}
	}
	if s.Forwarded {
		m["content"], m["message_snapshots"] = "", []object{{"message": object{"content": s.Text}}}
	}
	if file := (object{"filename": s.FileName, "size": s.Size, "url": s.Link}); s.FileName != "" {
		if m["attachments"] = []object{file}; s.Voice {
			file["content_type"], m["flags"] = "audio/ogg", 1<<13
		}
	}
	d.history = append(d.history, m)
	live := object{}
	for key, value := range m {
		if live[key] = value; s.Group != "" {
			live["guild_id"] = "8"
		}
	}
	d.dispatch("MESSAGE_CREATE", live)
}

func (d *discord) press(id, from string, on Sent, data string) {
	d.dispatch("INTERACTION_CREATE", object{
		"id": id, "type": 3, "token": on.ID, "channel_id": discordChannel(on.Chat), "user": object{"id": from},
		"data": object{"custom_id": data, "component_type": 2}, "message": object{"id": on.ID, "content": on.Raw},
	})
}

func (d *discord) invoke(id, from, command string) {
	d.dispatch("INTERACTION_CREATE", object{"id": id, "type": 2, "token": "t", "channel_id": discordChannel(from), "user": object{"id": from}, "data": object{"name": command}})
}

type gatewayFrame struct {
	Op int
	D  json.RawMessage
}

func (d *discord) hold(open *socket, resuming bool, fault Fault) {
	defer open.Close()
	d.locked(func() {
		d.sockets, open.deaf = append(d.sockets, open), fault == Conflict
		open.send(object{"op": 10, "d": object{"heartbeat_interval": 1000}})
	})
	var err error
	for frame := (gatewayFrame{}); err == nil; {
		if err = open.ReadJSON(&frame); err == nil {
			d.locked(func() { d.hear(open, frame, resuming, fault) })
		}
	}
	d.locked(func() {
		if d.sockets = slices.DeleteFunc(d.sockets, func(other *socket) bool { return other == open }); websocket.IsCloseError(err, 1000, 1001) {
			d.forget()
		}
	})
}

func (d *discord) hear(open *socket, frame gatewayFrame, resuming bool, fault Fault) {
	var data struct {
		Token        string
		Session      string `json:"session_id"`
		Seq, Intents int
	}
	_ = json.Unmarshal(frame.D, &data) // a heartbeat has a number
	closeWith := func(code int) {
		_ = open.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(time.Second))
	}
	switch {
	case frame.Op == 1:
		open.send(object{"op": 11})
	case data.Token != discordToken:
		closeWith(4004)
	case frame.Op == 2 && fault == Rejected:
		closeWith(4014)
	case frame.Op == 2 && data.Intents&37376 == 37376:
		d.counts["identify"]++
		d.current, d.session, d.log = open, d.nextID(), nil
		d.dispatch("READY", object{"session_id": d.session, "resume_gateway_url": d.socketURL("/resume"), "user": object{"id": "1", "username": "weft"}, "application": object{"id": "1"}})
	case frame.Op != 6 || !resuming:
		d.breach("opcode %d does not belong here: %s", frame.Op, frame.D)
	case fault == Rejected:
		closeWith(4000)
	case data.Session != d.session || data.Seq > len(d.log):
		open.send(object{"op": 9, "d": false})
	default:
		d.current = open
		for _, event := range d.log[data.Seq:] {
			open.send(event)
		}
		d.dispatch("RESUMED", nil)
	}
}

func (d *discord) serve(w http.ResponseWriter, r *http.Request, fault Fault) {
	route, versioned := strings.CutPrefix(r.URL.Path, "/v10/")
	switch op := d.op(r); {
	case fault == Flood:
		respond(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": 1.0, "global": false})
	case op == "poll" || op == "resume":
		if open := accept(w, r); open != nil {
			d.hold(open, op == "resume", fault)
		}
	case fault == Rejected:
		respond(w, http.StatusBadRequest, object{"code": 50035, "message": "Invalid Form Body"})
	case strings.HasPrefix(r.URL.Path, "/files/"):
		var data []byte
		d.locked(func() { data = d.files[op] })
		_, _ = w.Write(data)
	case !versioned || r.Header.Get("Authorization") != "Bot "+discordToken && route != "gateway":
		respond(w, http.StatusUnauthorized, object{"code": 0, "message": "401: Unauthorized"})
	default:
		body := []byte(r.FormValue("payload_json"))
		if len(body) == 0 {
			body, _ = io.ReadAll(r.Body)
		}
		d.locked(func() {
			status, reply := d.call(r, append(strings.Split(route, "/"), "", "", ""), body)
			respond(w, status, reply)
		})
	}
}

func (d *discord) call(r *http.Request, route []string, body []byte) (int, any) {
	var fields struct {
		Recipient string `json:"recipient_id"`
		Type      int
	}
	_ = json.Unmarshal(body, &fields) // most routes have neither
	switch r.Method + " " + route[0] + " " + route[2] {
	case "GET gateway ":
		return http.StatusOK, object{"url": d.socketURL("/socket")}
	case "POST users channels":
		return http.StatusOK, object{"id": discordChannel(fields.Recipient)}
	case "PUT applications commands", "POST channels typing":
		return http.StatusOK, []object{}
	case "GET channels messages":
		page := slices.DeleteFunc(slices.Clone(d.history), func(m object) bool { return m["channel_id"] != route[1] || m["id"].(string) <= r.FormValue("after") })
		page = page[:min(len(page), number(r.FormValue("limit")), 100)]
		slices.Reverse(page)
		return http.StatusOK, page
	case "DELETE channels messages":
		d.remove(route[3])
		return http.StatusOK, nil
	case "POST channels messages", "PATCH channels messages":
		return d.write(r, route[1], route[3], body)
	}
	if route[0] != "interactions" {
		d.breach("no route %s %s", r.Method, r.URL.Path)
	} else if pressed := d.find(route[2]); pressed != nil && fields.Type == 7 {
		pressed.Buttons = nil
	}
	return http.StatusOK, nil
}

func (d *discord) write(r *http.Request, channel, edited string, body []byte) (int, any) {
	var in struct {
		Content, Nonce string
		Enforce        bool `json:"enforce_nonce"`
		Flags          int
		Mentions       struct{ Parse []string } `json:"allowed_mentions"`
		Components     []struct {
			Components []struct {
				Label string
				ID    string `json:"custom_id"`
			}
		}
	}
	if json.Unmarshal(body, &in) != nil || channel[0] != '5' && !isGroup(channel) {
		return http.StatusNotFound, object{"code": 10003, "message": "Unknown Channel"}
	}
	m := Sent{Chat: strings.TrimPrefix(channel, "5"), Raw: in.Content, Buttons: map[string]string{}}
	m.FileName, m.File = upload(r, "files[0]")
	var err error
	if m.Text, err = Read("discord", m.Raw); err != nil && m.FileName == "" || len(in.Nonce) > 25 {
		d.breach("%v: %.200s", err, body)
		return http.StatusBadRequest, object{"code": 50035, "message": "Invalid Form Body"}
	}
	if in.Mentions.Parse == nil || len(in.Mentions.Parse) > 0 || in.Flags&4 == 0 {
		d.breach("a link gets a preview, or a name a ping: %s", body)
	}
	for _, row := range in.Components {
		for _, button := range row.Components {
			m.Buttons[button.Label] = button.ID
		}
	}
	switch old := d.find(edited); {
	case old != nil:
		old.Raw, old.Text, old.Buttons, old.Edits = m.Raw, m.Text, m.Buttons, old.Edits+1
		return http.StatusOK, object{"id": edited}
	case edited != "":
		return http.StatusNotFound, object{"code": 10008, "message": "Unknown Message"}
	case !in.Enforce || d.nonces[in.Nonce] == "":
		d.nonces[in.Nonce] = d.add(m).ID
		d.dispatch("MESSAGE_CREATE", object{"id": d.nonces[in.Nonce], "channel_id": channel, "content": m.Raw, "author": object{"id": "1", "bot": true}})
	}
	return http.StatusOK, object{"id": d.nonces[in.Nonce]}
}
