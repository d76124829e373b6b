package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"example.com/weft/internal/config"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

type hit struct {
	Title, URL string
	// Services have one of these.
	Content, Description string
}

// A search is one query to one service.
type search struct {
	client           *http.Client
	base, key, query string
}

var engines = map[string]struct {
	base, keyVar string
	run          func(search, context.Context) ([]hit, error)
}{
	"duckduckgo": {"https://html.duckduckgo.com", "", search.duckDuckGo},
	"brave":      {"https://api.search.brave.com", "BRAVE_API_KEY", search.brave},
	"tavily":     {"https://api.tavily.com", "TAVILY_API_KEY", search.tavily},
	"searxng":    {"", "", search.searXNG},
}

const maxHits, maxQuery = 8, 400

func searchTool(settings func() *config.Settings, env func(string) string) tool.Tool {
	type args struct {
		Query string `json:"query"`
	}
	manifest := tool.Manifest{Name: "web_search", Description: "Search the web.", Needs: tool.Network, ReadOnly: true, Guests: true, Outside: true}
	return tool.New(manifest, func(_ tool.Caller, a args) (tool.Plan, error) {
		chosen := settings().Search
		engine := engines[chosen.Provider]
		s := search{base: strings.TrimRight(cmp.Or(chosen.BaseURL, engine.base), "/"), key: env(engine.keyVar), query: strings.TrimSpace(a.Query)}
		base, err := url.Parse(s.base)
		switch {
		case s.query == "" || len([]rune(s.query)) > maxQuery:
			return tool.Plan{}, fmt.Errorf("a query has from 1 to %d characters", maxQuery)
		case err != nil || s.base == "":
			return tool.Plan{}, errors.New("the owner has to set search.baseUrl to their SearXNG")
		}
		return tool.Plan{Summary: s.query, Hosts: []string{base.Host}, Endpoint: chosen.BaseURL, Run: func(ctx context.Context, grant tool.Grant) (tool.Result, error) {
			s.client = grant.Client
			hits, err := engine.run(s, ctx)
			if err != nil {
				return tool.Result{}, err
			}
			var entries []string
			for _, h := range hits[:min(len(hits), maxHits)] {
				entries = append(entries, text.Line(h.Title, 200)+"\n"+h.URL+"\n"+text.Line(h.Content+h.Description, 400))
			}
			return tool.Result{Text: cmp.Or(strings.Join(entries, "\n\n"), "No results."), Remote: true}, nil
		}}, nil
	})
}

func (s search) duckDuckGo(ctx context.Context) (hits []hit, err error) {
	// A bang would have the query sent on to another site.
	form := url.Values{"q": {strings.ReplaceAll(s.query, "!", " ")}}
	r, err := send(ctx, s.client, http.MethodPost, s.base+"/html/", strings.NewReader(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
	if err == nil {
		err = r.failure()
	}
	if err != nil {
		return nil, err
	}
	page, err := html.Parse(bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	find := func(in *html.Node, selector string) *html.Node {
		return cascadia.Query(in, cascadia.MustCompile(selector))
	}
	for _, result := range cascadia.QueryAll(page, cascadia.MustCompile(".result:not(.result--ad)")) {
		if link := find(result, "a.result__a"); link != nil {
			hits = append(hits, hit{Title: textOf(link), URL: unwrapped(link), Content: textOf(find(result, ".result__snippet"))})
		}
	}
	// Only a page that says so has no results. Any other is a block, or a layout that has changed.
	if len(hits) == 0 && (r.status != http.StatusOK || find(page, ".no-results, .result--no-result") == nil) {
		return nil, errors.New("DuckDuckGo blocked this search. Try later, or the owner can set search.provider to tavily, brave or searxng")
	}
	return hits, nil
}

func textOf(node *html.Node) string {
	var all strings.Builder
	if node != nil {
		for below := range node.Descendants() {
			if below.Type == html.TextNode {
				all.WriteString(below.Data)
			}
		}
	}
	return all.String()
}

// unwrapped is where a link leads, past DuckDuckGo's own redirect.
func unwrapped(link *html.Node) string {
	for _, attribute := range link.Attr {
		if address, err := url.Parse(attribute.Val); err == nil && attribute.Key == "href" {
			return cmp.Or(address.Query().Get("uddg"), attribute.Val)
		}
	}
	return ""
}

func (s search) brave(ctx context.Context) ([]hit, error) {
	if s.key == "" {
		return nil, errors.New("Brave needs a key; the owner can save one with `weft secret set BRAVE_API_KEY`")
	}
	query := url.Values{"q": {s.query}, "count": {fmt.Sprint(maxHits)}, "text_decorations": {"false"}}
	var found struct{ Web struct{ Results []hit } }
	err := getJSON(ctx, s.client, s.base+"/res/v1/web/search", query, &found, "X-Subscription-Token", s.key)
	return found.Web.Results, err
}

func (s search) tavily(ctx context.Context) ([]hit, error) {
	body, err := json.Marshal(struct {
		Query string `json:"query"`
		Max   int    `json:"max_results"`
	}{s.query, maxHits})
	if err != nil {
		return nil, err
	}
	header := []string{"Content-Type", "application/json", "X-Tavily-Access-Mode", "keyless"}
	if s.key != "" {
		header[2], header[3] = "Authorization", "Bearer "+s.key
	}
	r, err := send(ctx, s.client, http.MethodPost, s.base+"/search", bytes.NewReader(body), header...)
	var found struct{ Results []hit }
	if err == nil {
		err = r.decode(&found)
	}
	return found.Results, err
}

func (s search) searXNG(ctx context.Context) ([]hit, error) {
	var found struct {
		Results      []hit
		Unresponsive [][]string `json:"unresponsive_engines"`
	}
	if err := getJSON(ctx, s.client, s.base+"/search", url.Values{"q": {s.query}, "format": {"json"}}, &found); err != nil {
		return nil, fmt.Errorf("%w (SearXNG must have json among its search.formats)", err)
	}
	if len(found.Results) == 0 && len(found.Unresponsive) > 0 {
		return nil, fmt.Errorf("SearXNG's engines did not answer: %v", found.Unresponsive)
	}
	return found.Results, nil
}

func getJSON(ctx context.Context, client *http.Client, address string, query url.Values, into any, header ...string) error {
	r, err := send(ctx, client, http.MethodGet, address+"?"+query.Encode(), nil, append(header, "Accept", "application/json")...)
	if err != nil {
		return err
	}
	return r.decode(into)
}
