// Command standin is weft-whatsapp for tests: the real bridge, with whatsmeow's
// connection replaced by the fake whose address is in the file "fake".
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/encoding/protojson"

	"example.com/weft-whatsapp/internal/bridge"
)

// A client builds messages as whatsmeow does, and sends them to the fake.
type client struct {
	*whatsmeow.Client
	http *http.Client
	url  string
}

func (c client) post(path string, body []byte) ([]byte, error) {
	response, err := c.http.Post(c.url+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w %d", whatsmeow.ErrServerReturnedError, response.StatusCode)
	}
	return io.ReadAll(response.Body)
}

func (c client) SendMessage(_ context.Context, to types.JID, m *waE2E.Message, extra ...whatsmeow.SendRequestExtra) (whatsmeow.SendResponse, error) {
	body, err := protojson.Marshal(m)
	if err == nil {
		_, err = c.post("/send?to="+to.String()+"&id="+extra[0].ID, body)
	}
	return whatsmeow.SendResponse{ID: extra[0].ID}, err
}

func (c client) SendChatPresence(_ context.Context, to types.JID, _ types.ChatPresence, _ types.ChatPresenceMedia) error {
	_, err := c.post("/typing?to="+to.String(), nil)
	return err
}

func (c client) Upload(_ context.Context, data []byte, _ whatsmeow.MediaType) (whatsmeow.UploadResponse, error) {
	address, err := c.post("/upload", data)
	return whatsmeow.UploadResponse{URL: string(address), FileLength: uint64(len(data))}, err
}

func (c client) DownloadAny(_ context.Context, m *waE2E.Message) ([]byte, error) {
	return c.post(m.GetImageMessage().GetDirectPath()+m.GetDocumentMessage().GetDirectPath()+m.GetAudioMessage().GetDirectPath(), nil)
}

func (c client) listen(b *bridge.Bridge) error {
	if _, err := c.post("/connect", nil); err != nil {
		return err
	}
	b.Handle(&events.Connected{})
	for acknowledged := ""; ; {
		data, err := c.post("/next?ack="+acknowledged, nil)
		if err != nil {
			return err
		}
		var next struct {
			Info    types.MessageInfo
			Message json.RawMessage
			History bool
		}
		e := &events.Message{RawMessage: &waE2E.Message{}}
		if err := errors.Join(json.Unmarshal(data, &next), protojson.Unmarshal(next.Message, e.RawMessage)); err != nil {
			return err
		}
		if e.Info = next.Info; next.History {
			e.SourceWebMsg = &waWeb.WebMessageInfo{}
		}
		if !b.Handle(e.UnwrapRaw()) {
			return errors.New("not stored")
		}
		acknowledged = e.Info.ID
	}
}

func main() {
	if os.Args[1] == "link" {
		return
	}
	address, err := os.ReadFile("fake")
	proxy, proxyErr := url.Parse(os.Getenv("HTTP_PROXY"))
	if err := errors.Join(err, proxyErr); err != nil {
		log.Fatal(err)
	}
	device := &store.Device{ID: &types.JID{User: "42", Device: 3, Server: types.DefaultUserServer}, LID: types.NewJID("7042", types.HiddenUserServer)}
	c := client{&whatsmeow.Client{Store: device}, &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}, string(address)}
	b := bridge.New(c, device, os.Stdout)
	go func() {
		log.Print(c.listen(b))
		b.Handle(&events.Disconnected{})
	}()
	log.Fatal(b.Serve(context.Background(), os.Stdin))
}
