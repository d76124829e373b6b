package discord

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"

	"example.com/weft/internal/front/chat"
)

// The gateway's opcodes.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	patience   = 10 * time.Second
	maxResumes = 3
	// An id holds the time in milliseconds, above its lowest 22 bits.
	aMinute = 60_000 << 22
	// Discord resets the token of a bot that identifies 1,000 times in a day.
	identifiesAnHour = 30
	intents          = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages | discordgo.IntentMessageContent
)

// A session is what resuming needs. It is stored, so it outlasts a restart.
type session struct {
	ID, URL string
	// Seq is the last event that was dealt with.
	Seq int64
	// Token is a hash of the token that the session belongs to.
	Token        string
	Bot, BotName string
	// Heard is the id of the latest message in any chat, in this session or one before.
	Heard uint64
}

// A connection is one socket to the gateway. The library's own ignores the
// address for resuming, waits for HELLO for ever, and resumes without end.
type connection struct {
	*service
	inbox *chat.Inbox
	session
	conn    *websocket.Conn
	writing sync.Mutex
	seq     atomic.Int64
	// beating is set from a heartbeat until its acknowledgement, and busy while that could not be read.
	beating, busy atomic.Bool
	ready         bool
}

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int64           `json:"s"`
	Type string          `json:"t"`
}

func (s *service) Listen(ctx context.Context, in *chat.Inbox) error {
	c := &connection{service: s, inbox: in}
	if err := in.Load(&c.session); err != nil {
		return err
	}
	if token := fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.token))); c.Token != token || s.failedResumes >= maxResumes {
		c.session = session{Token: token, Heard: c.Heard}
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	err := c.run(ctx, hangUp)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	closed, ok := errors.AsType[*websocket.CloseError](err)
	switch {
	case !ok:
	case closed.Code == 4004:
		return chat.Refuse(errBadToken)
	case closed.Code == 4014:
		return chat.Refuse(errors.New("switch on Message Content Intent on the Bot page of Discord's developer portal, then run `weft refresh`"))
	case closed.Code >= 4010 && closed.Code <= 4013:
		return chat.Refuse(err)
	case closed.Code == 4007 || closed.Code == 4009:
		s.failedResumes = maxResumes
	}
	return err
}

var errBadToken = errors.New("Discord does not know the token; save the right one with `weft secret set DISCORD_BOT_TOKEN`, then run `weft refresh`")

func (c *connection) address(ctx context.Context) (string, error) {
	if c.ID != "" {
		c.failedResumes++ // until it has worked
		return c.URL, nil
	}
	c.identified = slices.DeleteFunc(c.identified, func(at time.Time) bool { return time.Since(at) > time.Hour })
	if len(c.identified) >= identifiesAnHour {
		return "", chat.Wait(time.Until(c.identified[0].Add(time.Hour)).Round(time.Second))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	address, err := c.rest.Gateway(discordgo.WithContext(ctx))
	if errors.As(err, new(*discordgo.RateLimitError)) {
		err = classify(err)
	}
	return address, err
}

func (c *connection) run(ctx context.Context, hangUp func(error)) error {
	address, err := c.address(ctx)
	if err != nil {
		return err
	}
	// The socket is dropped with no close frame, as a normal close would end the session.
	if c.conn, err = c.network.Socket(ctx, strings.TrimSuffix(address, "/")+"/?v=10&encoding=json"); err != nil {
		return err
	}
	c.seq.Store(c.Seq)
	late := time.AfterFunc(patience, func() { hangUp(errors.New("Discord's gateway did not say hello")) })
	defer late.Stop()
	for {
		var f frame
		c.busy.Store(false)
		if err := c.conn.ReadJSON(&f); err != nil {
			return fmt.Errorf("the gateway was lost: %w", err)
		}
		c.busy.Store(true)
		switch f.Op {
		case opHello:
			err = c.greet(ctx, f.Data, hangUp)
		case opHeartbeat:
			err = c.beat()
		case opHeartbeatAck:
			c.beating.Store(false)
		case opReconnect:
			err = errors.New("Discord asked for a new connection")
		case opInvalidSession:
			if err = errors.New("Discord ended the session"); string(f.Data) != "true" {
				c.failedResumes = maxResumes
			}
		case opDispatch:
			late.Stop()
			if err = c.dispatch(ctx, f); !c.ready {
				late.Reset(patience)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) write(op int, data any) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return errors.Join(c.conn.SetWriteDeadline(time.Now().Add(patience)), c.conn.WriteJSON(struct {
		Op   int `json:"op"`
		Data any `json:"d"`
	}{op, data}))
}

func (c *connection) beat() error {
	if seq := c.seq.Load(); seq != 0 {
		return c.write(opHeartbeat, seq)
	}
	return c.write(opHeartbeat, nil)
}

func (c *connection) greet(ctx context.Context, data []byte, hangUp func(error)) error {
	var hello struct {
		Interval float64 `json:"heartbeat_interval"`
	}
	if err := json.Unmarshal(data, &hello); err != nil || hello.Interval < 1 {
		return errors.New("Discord's gateway gave no heartbeat interval")
	}
	go c.keepAlive(ctx, time.Duration(hello.Interval)*time.Millisecond, hangUp)
	if c.ID != "" {
		return c.write(opResume, struct {
			Token   string `json:"token"`
			Session string `json:"session_id"`
			Seq     int64  `json:"seq"`
		}{c.token, c.ID, c.Seq})
	}
	c.identified = append(c.identified, time.Now())
	return c.write(opIdentify, struct {
		Token      string            `json:"token"`
		Intents    discordgo.Intent  `json:"intents"`
		Properties map[string]string `json:"properties"`
	}{c.token, intents, map[string]string{"os": runtime.GOOS, "browser": "weft", "device": "weft"}})
}

func (c *connection) keepAlive(ctx context.Context, interval time.Duration, hangUp func(error)) {
	for wait := rand.N(interval); ; wait = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if c.beating.Swap(true) && !c.busy.Load() {
			hangUp(errors.New("Discord's gateway stopped answering heartbeats"))
		} else if err := c.beat(); err != nil {
			hangUp(err)
		}
	}
}

// dispatch deals with an event, and only then moves the point from which the session resumes.
func (c *connection) dispatch(ctx context.Context, f frame) (err error) {
	keep := true
	switch f.Type {
	case "READY":
		err = c.begin(ctx, f.Data)
	case "RESUMED":
	case "MESSAGE_CREATE":
		keep, err = c.created(f.Data, false)
		var m struct {
			ID uint64 `json:",string"`
		}
		if err == nil && json.Unmarshal(f.Data, &m) == nil && m.ID > c.Heard+aMinute {
			c.Heard, keep = m.ID, true
		}
	case "INTERACTION_CREATE":
		keep, err = decoded(f.Data, func(i *discordgo.Interaction) (bool, error) { return c.interaction(ctx, i) })
	default:
		keep = false
	}
	if err != nil {
		return err
	}
	if f.Type == "READY" || f.Type == "RESUMED" {
		c.ready, c.failedResumes = true, 0
		c.inbox.Up(c.BotName)
	}
	c.Seq = max(c.Seq, f.Seq)
	if c.seq.Store(c.Seq); !keep { // replaying it does no harm
		return nil
	}
	return c.inbox.Save(c.session)
}
