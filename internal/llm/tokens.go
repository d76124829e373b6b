package llm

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
func (m Message) Tokens() int {
	tokens := 4 + Tokens(m.Text) + imageTokens*len(m.Images)
	for _, call := range m.Calls {
		tokens += 8 + Tokens(call.Name) + Tokens(call.Arguments)
	}
	return tokens
}

// Tokens guesses the size of the request.
func (r *Request) Tokens() int {
	tokens := Tokens(r.System)
	for _, tool := range r.Tools {
		tokens += 10 + Tokens(tool.Description) + len(tool.Schema)/4
	}
	for _, message := range r.Messages {
		tokens += message.Tokens()
	}
	return tokens
}
