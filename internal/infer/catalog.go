package infer

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
	"example.com/weft/internal/local"
)

// known is searched as it stands: parsing all of it would slow every start.
//
//go:embed models.tsv
var known string

// A Price is in dollars for a million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

func (p Price) of(u llm.Usage) float64 {
	fresh := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	return (float64(fresh)*p.Input + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
}

// assumedPrice is what a remote model with no known price counts for in a
// budget. It is nobody's price, and higher than most.
var assumedPrice = Price{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}

// usefulWindow bounds the windows of models.tsv: each step of a longer
// conversation costs more than a summary loses.
const usefulWindow = 200_000

// A Model is what Weft knows of one model.
type Model struct {
	// Name is provider/model.
	Name   string `json:"name"`
	Window int    `json:"window"`
	// Price is nil if it is not known.
	Price *Price `json:"price"`

	// output is the longest reply, or 0 if that is not known.
	output int
}

// Model describes a model from the settings and from models.tsv. It uses no network.
func (g *Gate) Model(name string) Model { return g.describe(name, 0) }

// Window returns how many tokens model can take in.
func (g *Gate) Window(model string) int { return g.Model(model).Window }

func (g *Gate) describe(name string, listedWindow int) Model {
	prefix, _, _ := strings.Cut(name, "/")
	provider, builtIn := ProviderNamed(prefix)
	settings, m := g.Settings(), Model{Name: name}
	if provider.Local || !builtIn {
		if !builtIn || prefix == Managed || nearby(g.baseURL(provider)) && !strings.HasSuffix(name, "cloud") { // Ollama relays its cloud models
			m.Price = &Price{}
		}
	} else if _, row, found := strings.Cut(known, "\n"+name+"\t"); found {
		m.Price = &Price{}
		_, _ = fmt.Sscan(row, &m.Window, &m.output, &m.Price.Input, &m.Price.Output, &m.Price.CacheRead, &m.Price.CacheWrite) // a test reads every row
	}
	own := settings.Models[name]
	m.Window = cmp.Or(own.ContextWindow, settings.Providers[prefix].ContextWindow, min(cmp.Or(listedWindow, m.Window), usefulWindow), provider.window, defaultWindow)
	if own.InputUSD != nil || own.OutputUSD != nil || own.CacheReadUSD != nil || own.CacheWriteUSD != nil {
		base := cmp.Or(m.Price, &assumedPrice)
		m.Price = &Price{
			Input: *cmp.Or(own.InputUSD, &base.Input), Output: *cmp.Or(own.OutputUSD, &base.Output),
			CacheRead: *cmp.Or(own.CacheReadUSD, own.InputUSD, &base.CacheRead), CacheWrite: *cmp.Or(own.CacheWriteUSD, own.InputUSD, &base.CacheWrite),
		}
	}
	return m
}

// nearby reports whether an address names this machine or the owner's network.
func nearby(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified() || netip.MustParsePrefix("100.64.0.0/10").Contains(ip)
	}
	return !strings.Contains(host, ".") || slices.ContainsFunc([]string{".local", ".localhost", ".lan", ".internal", ".home.arpa", ".ts.net"},
		func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

// An Offer is a provider with its models. It holds no key and no address.
type Offer struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	Local bool   `json:"local"`
	// Ready says that the provider has its key, or that the settings name its server or one of its models.
	Ready  bool    `json:"ready"`
	Models []Model `json:"models"`
	// Error says why the provider gave no list.
	Error string `json:"error,omitempty"`
}

// Offers lists every provider. One that is ready has the models that the
// settings name, and with ask also those of its own list.
func (g *Gate) Offers(ctx context.Context, ask bool) []Offer {
	settings, all := g.Settings(), Providers()
	named := slices.Concat([]string{settings.Model}, settings.Fallback, slices.Collect(maps.Keys(settings.Models)))
	for _, agent := range settings.Agents {
		named = append(named, agent.Model)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Models)) {
		all = append(all, Provider{Name: name, Label: name, Local: true})
	}
	offers := make([]Offer, len(all))
	var asking sync.WaitGroup
	for i, p := range all {
		o := &offers[i]
		*o = Offer{Name: p.Name, Label: p.Label, Local: p.Local, Models: []Model{}}
		for _, name := range named {
			if strings.HasPrefix(name, p.Name+"/") {
				o.add(g.Model(name))
			}
		}
		_, err := g.route(p.Name + "/*")
		o.Ready = err == nil && (!p.Local || len(o.Models) > 0 || settings.Providers[p.Name].BaseURL != "")
		if o.Ready && ask {
			asking.Go(func() {
				models, err := g.List(ctx, p.Name)
				if err != nil {
					o.Error = err.Error()
				}
				o.add(models...)
			})
		}
	}
	asking.Wait()
	return offers
}

func (o *Offer) add(models ...Model) {
	o.Models = append(o.Models, models...)
	slices.SortStableFunc(o.Models, func(a, b Model) int { return cmp.Compare(a.Name, b.Name) })
	o.Models = slices.CompactFunc(o.Models, func(a, b Model) bool { return a.Name == b.Name })
}

// List asks a provider, once, for its models.
func (g *Gate) List(ctx context.Context, provider string) ([]Model, error) {
	r, err := g.route(provider + "/*")
	if err != nil || r.own != nil {
		return nil, err
	}
	if provider == Managed {
		var models []Model
		for _, weights := range local.Catalog {
			models = append(models, g.Model(Managed+"/"+weights.Name))
		}
		return models, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Second, llm.ErrUnreachable)
	defer cancel()
	r.endpoint.Client = g.Client(r.endpoint.BaseURL)
	listed, err := r.provider.dialect.open(r.endpoint).(wire.Lister).Models(ctx)
	if err != nil {
		return nil, r.explain(cmp.Or(context.Cause(ctx), err), 1)
	}
	window := 0
	if provider == "llamacpp" {
		window = properties(ctx, r.endpoint).Settings.Window
	}
	models := make([]Model, len(listed))
	for i, m := range listed {
		models[i] = g.describe(provider+"/"+m.ID, cmp.Or(window, m.Window))
	}
	return models, nil
}

// llamaProperties is what llama.cpp's server says of itself.
type llamaProperties struct {
	Template string `json:"chat_template"`
	Settings struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

func properties(ctx context.Context, endpoint wire.Endpoint) (p llamaProperties) {
	endpoint.BaseURL = strings.TrimSuffix(strings.TrimRight(endpoint.BaseURL, "/"), "/v1")
	_ = endpoint.Get(ctx, wire.Exchange{Path: "/props", Header: endpoint.Bearer()}, &p) // a proxy may not pass it on
	return p
}
