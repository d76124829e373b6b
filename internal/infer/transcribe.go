package infer

import (
	"context"
	"errors"
	"fmt"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/openai"
)

// Transcribe returns the words of a recording. It is metered and retried like any call.
func (g *Gate) Transcribe(ctx context.Context, model, conversation, name string, audio []byte) (string, error) {
	// Speech takes about 2,000 bytes a second as a voice note, and ten tokens.
	const bytesAToken = 200
	r, err := g.route(model)
	if err != nil {
		return "", err
	}
	if r.own != nil || r.provider.dialect != chat && r.provider.dialect != responses || r.provider.Name == Managed {
		return "", fmt.Errorf("%s: this provider does not transcribe. Set channels.transcription to a model such as openai/whisper-1", model)
	}
	r.endpoint.Client = g.Client(r.endpoint.BaseURL)
	call := Call{Conversation: conversation, Request: &llm.Request{}, Tokens: len(audio)/bytesAToken + 1}
	reply, err := g.persist(ctx, r, call, func(ctx context.Context, _ int, alive func()) (*llm.Reply, error) {
		return openai.Transcribe(ctx, r.endpoint, r.id, name, audio, alive)
	})
	if err != nil {
		return "", err
	}
	if reply.Message.Text == "" {
		return "", errors.New("no words were heard in it")
	}
	return reply.Message.Text, nil
}
