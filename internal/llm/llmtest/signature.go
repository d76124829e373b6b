package llmtest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

// checkThinking verifies each replayed thinking block, and returns the signer
// of the next one. A signature holds the model, a digest of all but thinking
// before the block, the seal of the block before it, and a seal over these and
// the text. So thinking may be removed from either end of a history, but not
// from its middle, and the fake needs no memory.
func (c *claudeRequest) checkThinking() (sign func(thinking string) string, f *fault) {
	prefix := sha256.New()
	digest := func() string { return hex.EncodeToString(prefix.Sum(nil)[:12]) }
	prefix.Write(c.Tools)
	for _, b := range c.System {
		b.hash(prefix)
	}
	previous := ""
	for i, m := range c.Messages {
		for j, b := range m.Content {
			if b.Type != "thinking" {
				prefix.Write([]byte(m.Role))
				b.hash(prefix)
				continue
			}
			fields := strings.Split(b.Signature, ".")
			switch {
			case len(fields) != 4 || b.Signature != signature(fields[0], fields[1], fields[2], *b.Thinking):
				return nil, invalid("messages.%d.content.%d: Invalid `signature` in `thinking` block", i, j)
			case fields[0] != c.Model:
				continue // another model's thinking is dropped silently
			case fields[1] != digest() || previous != "" && fields[2] != previous:
				return nil, invalid("messages.%d.content.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i, j)
			}
			previous = fields[3]
		}
	}
	return func(thinking string) string { return signature(c.Model, digest(), previous, thinking) }, nil
}

func signature(model, prefix, previous, thinking string) string {
	head := model + "." + prefix + "." + previous + "."
	seal := sha256.Sum256([]byte(head + thinking))
	return head + hex.EncodeToString(seal[:12])
}

// hash writes what a block says, without its cache marker, which may move.
func (b *claudeBlock) hash(w io.Writer) {
	fmt.Fprintf(w, "%s\x00%s\x00%s\x00%s\x00%s\x00%s\x00%s\x00%t", b.Type, b.Text, b.Source.Data, b.ID, b.Name, b.Input, b.UseID, b.IsError)
	for _, inner := range b.Content {
		inner.hash(w)
	}
}
