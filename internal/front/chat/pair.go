package chat

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/store"
)

// CodeLife is how long a pairing code can be used.
const CodeLife = time.Hour

// A code is "weft-" and 50 random bits, too many to guess at the pace of a chat service.
const (
	codeStart  = "weft-"
	codeLength = len(codeStart) + 10
)

// An invitation waits for its code, of which only the hash is stored.
type invitation struct {
	Guest   bool
	Expires time.Time
	Hash    string
	// By is the id of the message that used it.
	By string
}

func hashOf(code string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(code))) }

func (i invitation) save(log *store.Store, channel string) error {
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return log.SetChatState(channel+":invitation", string(data))
}

// Invite returns a code that makes whoever first sends it in a direct chat
// the channel's owner, or a guest. It replaces the channel's last code.
func Invite(log *store.Store, channel string, guest bool) (string, error) {
	code := (codeStart + strings.ToLower(rand.Text()))[:codeLength]
	return code, invitation{Guest: guest, Expires: time.Now().Add(CodeLife), Hash: hashOf(code)}.save(log, channel)
}

// pair admits the sender of the right code, and turns the message into a greeting.
func (c *channel) pair(m *Message) error {
	code := strings.Trim(strings.TrimPrefix(strings.ToLower(m.Text), "/start"), " `.")
	if m.Group != "" || len(code) != codeLength || !strings.HasPrefix(code, codeStart) {
		return nil
	}
	var i invitation
	saved, err := c.Agent.Log.ChatState(c.name + ":invitation")
	by := m.From + " " + m.ID
	if err != nil || json.Unmarshal([]byte(saved), &i) != nil || i.Hash != hashOf(code) || time.Now().After(i.Expires) || i.By != "" && i.By != by {
		return err
	}
	i.By, m.Text = by, "/start"
	if err := i.save(c.Agent.Log, c.name); err != nil {
		return err
	}
	key, value := "owner", m.From
	if guests := c.settings().AllowFrom; i.Guest && listed(guests, m.From) {
		return nil
	} else if i.Guest {
		key, value = "allowFrom", ""
		for _, id := range append(slices.Clone(guests), config.ID(m.From)) {
			value += string(id) + ","
		}
	}
	slog.Info("paired", "channel", c.name, key, m.From)
	return c.Agent.Settings.Set("channels."+c.name+"."+key, value)
}
