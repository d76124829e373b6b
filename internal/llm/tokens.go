package llm

import (
	"sync"

	"github.com/tiktoken-go/tokenizer/codec"

	"example.com/weft/internal/text"
)

// imageTokens is about what the large providers charge for a photograph.
const imageTokens = 1600

// Tokens guesses how many tokens s takes, without a tokenizer: four bytes of
// ASCII make one, and about three of anything else, such as one Chinese character.
func Tokens(s string) int {
	twelfths := 3 * len(s)
	for i := range len(s) {
		twelfths += int(s[i] >> 7)
	}
	return (twelfths + 11) / 12
}

// Tokens guesses the size of the message in a request.
func (m Message) Tokens() int { return m.size(Tokens) }

// Tokens guesses the size of the request.
func (r *Request) Tokens() int { return r.size(Tokens) }

// Count gives the size of the request by OpenAI's cl100k tokenizer, which is slow to load.
// It takes half as much room in the binary as o200k, and tends to count more, which suits a cap.
func (r *Request) Count() int { return r.size(count) }

var tokenizer = sync.OnceValue(codec.NewCl100kBase)

// count works in pieces, since the tokenizer's time grows with the square of a word's length.
func count(s string) (tokens int) {
	for s != "" {
		piece := s[:max(len(text.Head(s, 2000)), 1)]
		n, err := tokenizer().Count(piece)
		if err != nil {
			n = len(piece)
		}
		tokens, s = tokens+n, s[len(piece):]
	}
	return tokens
}

func (m Message) size(of func(string) int) int {
	tokens := 4 + of(m.Text) + imageTokens*len(m.Images)
	for _, call := range m.Calls {
		tokens += 8 + of(call.Name) + of(call.Arguments)
	}
	return tokens
}

func (r *Request) size(of func(string) int) int {
	tokens := of(r.System)
	for _, tool := range r.Tools {
		tokens += 10 + of(tool.Description) + of(string(tool.Schema))
	}
	for _, message := range r.Messages {
		tokens += message.size(of)
	}
	return tokens
}
