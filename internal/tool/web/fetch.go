// Package web gives the model web_fetch, web_search and weather. They reach
// the network only through the client that the gate grants.
package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/net/idna"

	"example.com/weft/internal/config"
	"example.com/weft/internal/document"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

// Tools returns the web tools. Env gives the keys of search services.
func Tools(settings func() *config.Settings, env func(string) string) []tool.Tool {
	return []tool.Tool{fetchTool(), searchTool(settings, env), weatherTool(settings)}
}

type fetchArgs struct {
	URL    string `json:"url"`
	Offset int    `json:"offset,omitempty"`
}

func fetchTool() tool.Tool {
	manifest := tool.Manifest{Name: "web_fetch", Description: "Read a web page, PDF or JSON.", Needs: tool.Network, ReadOnly: true, Guests: true, Outside: true}
	return tool.New(manifest, func(caller tool.Caller, a fetchArgs) (tool.Plan, error) {
		address, err := parseAddress(a.URL)
		if err != nil {
			return tool.Plan{}, err
		}
		return tool.Plan{Summary: address.String(), URL: address, Run: func(ctx context.Context, grant tool.Grant) (tool.Result, error) {
			result, err := fetch(ctx, grant.Client, address)
			result.Text = tool.Page(result.Text, a.Offset, caller.OutputLimit, func(next int) string {
				return fmt.Sprintf("%d more bytes; fetch again with offset %d", len(result.Text)-next, next)
			})
			return result, err
		}}, nil
	})
}

// parseAddress drops the fragment, which is never sent.
func parseAddress(written string) (*url.URL, error) {
	if written, _, _ = strings.Cut(strings.TrimSpace(written), "#"); !strings.Contains(written, "://") {
		written = "https://" + written
	}
	address, err := url.Parse(written)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the url must be an http or https address")
	}
	address.Host, address.RawQuery = strings.ToLower(address.Host), tool.EscapeNonASCII(address.RawQuery)
	if host, err := idna.Lookup.ToASCII(address.Hostname()); err == nil {
		address.Host = strings.Replace(address.Host, address.Hostname(), host, 1)
	}
	return address, nil
}

// A reply is a whole response.
type reply struct {
	status      int
	contentType string
	address     *url.URL
	body        []byte
}

func send(ctx context.Context, client *http.Client, method, address string, body io.Reader, header ...string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("User-Agent", "Mozilla/5.0 (compatible; Weft)")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		err = fmt.Errorf("the reply is over %d MiB", egress.MaxBody>>20)
	}
	return reply{response.StatusCode, response.Header.Get("Content-Type"), response.Request.URL, data}, err
}

func (r reply) failure() error {
	if r.status/100 == 2 {
		return nil
	}
	said, _ := r.text() // the status says enough
	return fmt.Errorf("%s answered %d %s: %s", r.address.Host, r.status, http.StatusText(r.status), text.Line(said, 300))
}

// decode reads a successful reply as JSON.
func (r reply) decode(into any) error {
	if err := r.failure(); err != nil {
		return err
	}
	if json.Unmarshal(r.body, into) != nil {
		return fmt.Errorf("%s did not answer with the JSON expected: %s", r.address.Host, text.Line(string(r.body), 200))
	}
	return nil
}

func fetch(ctx context.Context, client *http.Client, address *url.URL) (tool.Result, error) {
	r, err := send(ctx, client, http.MethodGet, address.String(), nil, "Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	if err == nil {
		err = r.failure()
	}
	if err != nil {
		return tool.Result{}, err
	}
	if llm.IsImageType(http.DetectContentType(r.body)) {
		image, err := llm.ReadImage(bytes.NewReader(r.body))
		if err != nil {
			return tool.Result{}, err
		}
		return tool.Result{Text: "It is this image.", Images: []llm.Image{image}}, nil
	}
	content, err := r.text()
	if err == nil && strings.TrimSpace(content) == "" {
		err = errors.New("the page has no text; it may need JavaScript")
	}
	return tool.Result{Text: content, Remote: true}, err
}

func (r reply) text() (string, error) {
	sniffed, _, _ := strings.Cut(http.DetectContentType(r.body), ";")
	kind, parameters, _ := mime.ParseMediaType(r.contentType) // a broken header is no header
	switch {
	case sniffed == "application/pdf":
		pages, err := document.PDF(r.body)
		for i := range pages {
			pages[i] = fmt.Sprintf("[page %d]\n%s", i+1, pages[i])
		}
		return strings.Join(pages, "\n\n"), err
	case strings.Contains(kind, "html") || kind == "" && sniffed == "text/html":
		return document.Article(r.body, r.contentType, r.address)
	case parameters["charset"] == "" && !strings.HasPrefix(sniffed, "text/"):
		return "", fmt.Errorf("it is %s, not text", sniffed)
	case parameters["charset"] == "" && utf8.Valid(r.body):
		return text.Decode(r.body), nil
	}
	encoding, _, _ := charset.DetermineEncoding(r.body, r.contentType)
	decoded, err := encoding.NewDecoder().Bytes(r.body)
	return text.Decode(decoded), err
}
