// Package bridge translates between whatsmeow's events and Weft, which speaks
// one JSON object a line. It sends nothing that Weft has not asked for.
package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"
)

// A Client is the part of whatsmeow's that reaches WhatsApp.
type Client interface {
	SendMessage(ctx context.Context, to types.JID, message *waE2E.Message, extra ...whatsmeow.SendRequestExtra) (whatsmeow.SendResponse, error)
	SendChatPresence(ctx context.Context, to types.JID, state types.ChatPresence, media types.ChatPresenceMedia) error
	BuildEdit(chat types.JID, id types.MessageID, content *waE2E.Message) *waE2E.Message
	BuildRevoke(chat, sender types.JID, id types.MessageID) *waE2E.Message
	Upload(ctx context.Context, data []byte, kind whatsmeow.MediaType) (whatsmeow.UploadResponse, error)
	DownloadAny(ctx context.Context, message *waE2E.Message) ([]byte, error)
}

// A line is a request, an event, or the reply to the one with the same Seq.
type line struct {
	Op      string   `json:"op"`
	Seq     int64    `json:"seq,omitempty"`
	To      string   `json:"to,omitempty"`
	ID      string   `json:"id,omitempty"`
	Key     string   `json:"key,omitempty"`
	Text    string   `json:"text,omitempty"`
	Data    []byte   `json:"data,omitempty"`
	Message *message `json:"message,omitempty"`
	Error   string   `json:"error,omitempty"`
	Refused bool     `json:"refused,omitempty"`
}

// A Bridge serves one device.
type Bridge struct {
	client Client
	device *store.Device
	seq    atomic.Int64
	// waiting holds a channel for each message that Weft has yet to store.
	waiting sync.Map
	gone    chan struct{}

	writing sync.Mutex
	out     *json.Encoder
}

// New returns a bridge that writes to out.
func New(client Client, device *store.Device, out io.Writer) *Bridge {
	return &Bridge{client: client, device: device, out: json.NewEncoder(out), gone: make(chan struct{})}
}

func (b *Bridge) write(l line) {
	b.writing.Lock()
	defer b.writing.Unlock()
	_ = b.out.Encode(l) // Weft is gone, and Serve sees that
}

// Serve does what Weft asks until its input ends.
func (b *Bridge) Serve(ctx context.Context, in io.Reader) error {
	defer close(b.gone)
	for lines := json.NewDecoder(in); ; {
		var l line
		if err := lines.Decode(&l); err != nil {
			return fmt.Errorf("read from Weft: %w", err)
		}
		if l.Op != "reply" {
			go b.answer(ctx, l)
		} else if stored, ok := b.waiting.LoadAndDelete(l.Seq); ok {
			close(stored.(chan struct{}))
		}
	}
}

func (b *Bridge) answer(ctx context.Context, request line) {
	reply := line{Op: "reply", Seq: request.Seq}
	var err error
	if request.Op == "fetch" {
		reply.Data, err = b.fetch(ctx, request.ID)
	} else {
		reply.ID, err = b.act(ctx, request)
	}
	if err != nil {
		reply.Error, reply.Refused = err.Error(), final(err)
	}
	b.write(reply)
}

var errBadRequest = errors.New("bad request")

// final reports whether trying again is useless. Pressing on after the server has said no risks a ban.
func final(err error) bool {
	for _, kind := range []error{
		errBadRequest, whatsmeow.ErrNotInGroup, whatsmeow.ErrGroupNotFound, whatsmeow.ErrUnknownServer, whatsmeow.ErrNothingDownloadableFound,
		whatsmeow.ErrMediaDownloadFailedWith403, whatsmeow.ErrMediaDownloadFailedWith404, whatsmeow.ErrMediaDownloadFailedWith410, whatsmeow.ErrInvalidMediaHMAC,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	// The library gives the server's code only in its text.
	return errors.Is(err, whatsmeow.ErrServerReturnedError) && strings.Contains(err.Error(), " 4") && !strings.HasSuffix(err.Error(), " 429")
}

func (b *Bridge) act(ctx context.Context, r line) (id string, err error) {
	to := types.NewJID(r.To, types.DefaultUserServer)
	if strings.Contains(r.To, "@") {
		if to, err = types.ParseJID(r.To); err != nil {
			return "", fmt.Errorf("%w: %w", errBadRequest, err)
		}
	}
	// A plain conversation has no preview: on WhatsApp it is the sender who makes one.
	content := &waE2E.Message{Conversation: &r.Text}
	switch r.Op {
	case "typing":
		return "", b.client.SendChatPresence(ctx, to, types.ChatPresenceComposing, types.ChatPresenceMediaText)
	case "send":
	case "edit":
		content, r.Key = b.client.BuildEdit(to, r.ID, content), r.Op+r.ID+r.Text
	case "delete":
		content, r.Key = b.client.BuildRevoke(to, types.EmptyJID, r.ID), r.Op+r.ID
	case "upload":
		if content, err = b.upload(ctx, r.Text, r.Data); err != nil {
			return "", err
		}
	default:
		return "", fmt.Errorf("%w: weft-whatsapp is older than weft; build it again", errBadRequest)
	}
	id = idFor(r.Key)
	_, err = b.client.SendMessage(ctx, to, content, whatsmeow.SendRequestExtra{ID: id})
	return id, err
}

// idFor gives a message the same id at each try, so that phones drop a repeat.
// The id ends in a checksum of its start, by which Weft's own messages are
// known when they come back: after a restart too, with nothing stored.
func idFor(key string) string {
	sum := sha256.Sum256([]byte(key))
	return sealed(fmt.Sprintf("3EB0%X", sum[:6]))
}

func sealed(start string) string {
	sum := sha256.Sum256([]byte("weft" + start))
	return fmt.Sprintf("%s%X", start, sum[:3])
}

func isOwn(id string) bool { return len(id) == 22 && sealed(id[:16]) == id }

func (b *Bridge) upload(ctx context.Context, name string, data []byte) (*waE2E.Message, error) {
	mime, kind := http.DetectContentType(data), whatsmeow.MediaDocument
	if mime == "image/jpeg" || mime == "image/png" {
		kind = whatsmeow.MediaImage
	}
	up, err := b.client.Upload(ctx, data, kind)
	if kind == whatsmeow.MediaImage {
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			Mimetype: &mime, URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileEncSHA256: up.FileEncSHA256, FileSHA256: up.FileSHA256, FileLength: &up.FileLength,
		}}, err
	}
	return &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
		FileName: &name, Title: &name,
		Mimetype: &mime, URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, FileEncSHA256: up.FileEncSHA256, FileSHA256: up.FileSHA256, FileLength: &up.FileLength,
	}}, err
}

// maxFile is Weft's limit. The size that a sender states is checked there, and the real one here.
const maxFile = 20 << 20

func (b *Bridge) fetch(ctx context.Context, ref string) ([]byte, error) {
	var media waE2E.Message
	packed, err := base64.StdEncoding.DecodeString(ref)
	if err := errors.Join(err, proto.Unmarshal(packed, &media)); err != nil {
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	data, err := b.client.DownloadAny(ctx, &media)
	if len(data) > maxFile {
		return nil, fmt.Errorf("%w: it is over 20 MiB", errBadRequest)
	}
	return data, err
}
