package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
)

// Options are what a Hub is built from.
type Options struct {
	Agent   *agent.Agent
	Drivers map[string]Driver
	Secret  func(name string) string
	Network *egress.Gate
	Home    config.Home
}

// A Hub runs the channels that the settings enable, each apart from the others.
type Hub struct {
	Options
	applying sync.Mutex
	ctx      context.Context // set by Start; guarded by applying

	mu       sync.Mutex
	channels map[string]*channel
}

// New returns a hub with nothing running.
func New(options Options) *Hub { return &Hub{Options: options, channels: map[string]*channel{}} }

// Start connects the channels. Once ctx ends they take nothing new, and go on delivering until Close.
func (h *Hub) Start(ctx context.Context) {
	h.applying.Lock()
	h.ctx = ctx
	h.applying.Unlock()
	h.Apply()
}

// Apply starts, stops and reconnects channels to match the settings and secrets in force.
func (h *Hub) Apply() {
	h.applying.Lock()
	defer h.applying.Unlock()
	if h.ctx == nil || h.ctx.Err() != nil {
		return
	}
	for name, driver := range h.Drivers {
		settings := h.Agent.Settings.Now().Channels.Named(name)
		link := Link{URL: strings.TrimRight(settings.APIURL, "/"), Network: h.Network, Home: h.Home}
		for _, secret := range driver.Secrets {
			link.Tokens = append(link.Tokens, strings.TrimSpace(h.Secret(secret)))
		}
		if old := h.running()[name]; old != nil {
			if settings.Enabled && old.link.URL == link.URL && slices.Equal(old.link.Tokens, link.Tokens) && !old.gaveUp.Load() {
				continue
			}
			old.close()
		}
		h.mu.Lock()
		if delete(h.channels, name); settings.Enabled {
			h.channels[name] = h.open(name, driver, link)
		}
		h.mu.Unlock()
	}
}

func (h *Hub) running() map[string]*channel {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.channels)
}

// Close gives replies on their way out a moment, and stops. What is left goes out after the next start.
func (h *Hub) Close() {
	h.applying.Lock()
	defer h.applying.Unlock()
	h.ctx = nil
	var closing sync.WaitGroup
	for _, c := range h.running() {
		closing.Go(c.close)
	}
	closing.Wait()
}

// Health is how one channel is.
type Health struct {
	Name   string
	OK     bool
	Detail string
}

// Health reports on each enabled channel. One is OK only while it can both hear and deliver.
func (h *Hub) Health() (list []Health) {
	running := h.running()
	for _, name := range config.ChannelNames() {
		if c := running[name]; c != nil {
			detail, ok := c.health()
			list = append(list, Health{name, ok, h.Agent.Redact(detail)})
		}
	}
	return list
}

func (c *channel) health() (detail string, ok bool) {
	c.mu.Lock()
	detail, ok, refusal := c.state, c.up, c.refusal
	c.mu.Unlock()
	if c.settings().Owner == "" {
		detail += fmt.Sprintf("; it has no owner yet, so run `weft pair %s`", c.name)
	}
	if refusal != "" {
		detail += "; the last message was refused: " + refusal
	}
	backlogs, err := c.Agent.Log.Backlogs(c.prefix())
	if err != nil {
		return err.Error(), false
	}
	posts, problem := 0, ""
	for _, b := range backlogs {
		posts, problem = posts+b.Posts, max(problem, b.Error)
	}
	if posts > 0 {
		detail += strings.TrimSuffix(fmt.Sprintf("; %d waiting to be sent: %s", posts, problem), ": ")
	}
	return detail, ok && problem == "" && refusal == "" && c.settings().Owner != ""
}

func (h *Hub) open(name string, driver Driver, link Link) *channel {
	c := &channel{Hub: h, name: name, link: link, dialect: driver.Dialect(), state: "connecting", lanes: map[lane]bool{}, stops: map[int64]func(){}}
	c.taking, c.stopTaking = context.WithCancel(h.ctx)
	c.alive, c.stop = context.WithCancel(context.WithoutCancel(h.ctx))
	var err error
	if missing := slices.Index(link.Tokens, ""); missing >= 0 {
		err = fmt.Errorf("it has no token; save one with `weft secret set %s`, then run `weft refresh`", driver.Secrets[missing])
	} else {
		c.service, err = driver.Open(link)
	}
	if err != nil {
		c.down(err)
		c.gaveUp.Store(true)
		return c
	}
	c.background.Go(c.listen)
	c.background.Go(func() {
		var pruned time.Time
		h.Agent.Log.OnPost(c.alive, func() {
			err := c.pickUp()
			if time.Since(pruned) > 24*time.Hour {
				pruned, err = time.Now(), errors.Join(err, h.Agent.Log.PruneChats(time.Now()))
			}
			if err != nil {
				slog.Warn("the chats' queues could not be read", "channel", name, "error", err)
			}
		})
	})
	return c
}
