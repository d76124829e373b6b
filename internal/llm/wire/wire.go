// Package wire is the plumbing that the model dialects share: one streamed
// HTTP exchange, the classing of its failures, and the repairs that make any
// history acceptable to a provider.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

const (
	// A reply of 128,000 tokens, sent one token an event, takes about 32 MiB.
	maxStream = 64 << 20
	maxEvent  = 4 << 20
	maxError  = 64 << 10
	// linger is how long a finished reply waits for the server to end the
	// body, without which the connection cannot be used again.
	linger = 100 * time.Millisecond
)

// An Endpoint is one provider's service.
type Endpoint struct {
	// Provider is Weft's name for it, and marks the Opaque data it makes.
	Provider string
	BaseURL  string
	// Key may be empty, for a server that wants none.
	Key    string
	Client *http.Client
	Quirks Quirk
	// APIVersion selects Azure's older style of address.
	APIVersion string
	// Window is the context size to ask for, where a request chooses it.
	Window int
}

// A Quirk is a set of ways in which a provider departs from its dialect.
type Quirk uint

// The quirks.
const (
	// OpenAIModels refuse some settings, each family its own.
	OpenAIModels Quirk = 1 << iota
	// Azure has its own key header and paths.
	Azure
	// Signatures come with calls and must go back with them.
	Signatures
	// NarrowSchemas leave out much of JSON Schema.
	NarrowSchemas
	// EchoReasoning wants reasoning_content on every assistant message.
	EchoReasoning
	// Mistral wants ids of nine characters, and a reply between a result and a user message.
	Mistral
	// Router wants reasoning_details back, and cache markers for Claude.
	Router
	// FixedTemperature refuses any but its own.
	FixedTemperature
)

// Has reports whether the provider has a quirk.
func (e Endpoint) Has(quirk Quirk) bool { return e.Quirks&quirk != 0 }

// Bearer returns the usual header for the key.
func (e Endpoint) Bearer() http.Header {
	header := http.Header{}
	if e.Key != "" {
		header.Set("Authorization", "Bearer "+e.Key)
	}
	return header
}

// Get reads one JSON document into value.
func (e Endpoint) Get(ctx context.Context, x Exchange, value any) error {
	x.Emit = func(llm.Delta) {}
	x.Event = func(data []byte) (bool, error) { return true, json.Unmarshal(data, value) }
	return e.Stream(ctx, x)
}

// A Form is a Body that is sent as it is.
type Form struct {
	Type string
	Data []byte
}

// An Exchange is one request and the reader of its reply.
type Exchange struct {
	Path   string
	Header http.Header
	Query  url.Values
	// Body is sent as JSON. Without one the request is a GET.
	Body any
	// Lines says that the reply is one JSON document a line.
	Lines bool
	// Emit gets an empty Delta whenever bytes arrive.
	Emit func(llm.Delta)
	// Event takes the data of each event, and says whether it was the last. A
	// reply sent as one JSON document is a single event.
	Event func(data []byte) (last bool, err error)
}

// Stream runs x until its last event or the end of the body; whether that
// makes a whole reply is for the dialect to say. The error is ctx's own, or an
// *llm.Error that does not hold the key.
func (e Endpoint) Stream(ctx context.Context, x Exchange) error {
	err := e.stream(ctx, x)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var failure *llm.Error
	if !errors.As(err, &failure) {
		failure = &llm.Error{Kind: llm.ErrReply, Detail: err.Error()}
	}
	// Local servers are given stand-ins such as "x", which are no secret and occur in any sentence.
	if len(e.Key) >= 8 {
		failure.Detail = strings.ReplaceAll(failure.Detail, e.Key, "[key]")
	}
	failure.Detail = text.Line(failure.Detail, 500)
	return failure
}

func (e Endpoint) stream(ctx context.Context, x Exchange) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resp, err := e.post(ctx, x)
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	body := bufio.NewReader(&meter{r: resp.Body, emit: x.Emit})
	switch {
	case resp.StatusCode != http.StatusOK:
		return refusal(resp)
	case mediaType == "text/html":
		return &llm.Error{Kind: llm.ErrReply, Detail: "it is a web page"}
	case !x.Lines && (x.Body == nil || isDocument(body)):
		data, err := io.ReadAll(body)
		if err != nil {
			return broken(err)
		}
		_, err = x.Event(data)
		return err
	}
	events := sse.Read(body, &sse.ReadConfig{MaxEventSize: maxEvent})
	if x.Lines {
		events = lines(body)
	}
	for event, err := range events {
		if err != nil {
			return broken(err)
		}
		if event.Data == "" {
			continue
		}
		last, err := x.Event([]byte(event.Data))
		if err != nil {
			return err
		}
		if last {
			defer time.AfterFunc(linger, cancel).Stop()
			_, _ = io.Copy(io.Discard, resp.Body) // failing costs only the connection
			break
		}
	}
	return nil
}

// lines reads each line as an event.
func lines(body io.Reader) func(func(sse.Event, error) bool) {
	return func(yield func(sse.Event, error) bool) {
		scanner := bufio.NewScanner(body)
		scanner.Buffer(nil, maxEvent)
		for scanner.Scan() && scanner.Err() == nil { // a failed read leaves half a line
			if !yield(sse.Event{Data: strings.TrimSpace(scanner.Text())}, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(sse.Event{}, err)
		}
	}
}

// isDocument reports whether a body is one JSON object. Servers and proxies
// mislabel both that and streams, so the media type cannot say.
func isDocument(body *bufio.Reader) bool {
	for n := 1; ; n++ {
		head, err := body.Peek(n)
		if head = bytes.TrimSpace(head); err != nil || len(head) > 0 {
			return string(head) == "{"
		}
	}
}

func (e Endpoint) post(ctx context.Context, x Exchange) (*http.Response, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	method, kind := http.MethodPost, "application/json"
	if x.Body == nil {
		method = http.MethodGet
	} else if form, ok := x.Body.(Form); ok {
		body, kind = *bytes.NewBuffer(form.Data), form.Type
	} else if err := encoder.Encode(x.Body); err != nil {
		return nil, &llm.Error{Kind: llm.ErrRequest, Detail: err.Error()}
	}
	req, err := http.NewRequestWithContext(ctx, method, e.BaseURL, &body)
	if err != nil {
		return nil, &llm.Error{Kind: llm.ErrUnreachable, Detail: "the base URL is not valid"}
	}
	req.URL.Path = strings.TrimRight(req.URL.Path, "/") + x.Path
	if x.Query != nil {
		query := req.URL.Query()
		maps.Copy(query, x.Query)
		req.URL.RawQuery = query.Encode()
	}
	req.Header = x.Header
	req.Header.Set("Content-Type", kind)
	req.Header.Set("User-Agent", "weft")
	// An empty value is not sent, but lets net/http replace a kept connection that the server has closed.
	req.Header["Idempotency-Key"] = nil

	// A redirect would carry the key and the conversation to an address that the owner did not name.
	client := *e.Client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold a password or a token
		}
		return nil, &llm.Error{Kind: llm.ErrUnreachable, Detail: err.Error()}
	}
	return resp, nil
}

// A meter bounds a body and reports each sign of life, comments and pings included.
type meter struct {
	r     io.Reader
	emit  func(llm.Delta)
	total int
}

var errTooLong = fmt.Errorf("it is longer than %d MiB", maxStream>>20)

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if m.total += n; m.total > maxStream {
		return 0, errTooLong
	}
	if n > 0 {
		m.emit(llm.Delta{})
	}
	return n, err
}
