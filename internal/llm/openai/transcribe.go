package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"mime/multipart"
	"strings"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

// Transcribe asks the Audio API for the words of a recording, whose name gives its format.
func Transcribe(ctx context.Context, endpoint wire.Endpoint, model, name string, audio []byte, alive func()) (*llm.Reply, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", name)
	if err == nil {
		_, err = file.Write(audio)
	}
	if err := errors.Join(err, form.WriteField("model", model), form.Close()); err != nil {
		return nil, err
	}
	var reply struct {
		Text  string
		Usage struct {
			Input  int `json:"input_tokens"`
			Output int `json:"output_tokens"`
		}
	}
	endpoint, x := address(endpoint, model, "/audio/transcriptions")
	x.Body, x.Emit = wire.Form{Type: form.FormDataContentType(), Data: body.Bytes()}, func(llm.Delta) { alive() }
	x.Event = func(data []byte) (bool, error) { return true, json.Unmarshal(data, &reply) }
	if err := endpoint.Stream(ctx, x); err != nil {
		return nil, err
	}
	message := llm.Message{Role: llm.Assistant, Text: strings.TrimSpace(reply.Text)}
	return &llm.Reply{Message: message, Stop: llm.StopEnd, Usage: llm.Usage{Input: reply.Usage.Input, Output: reply.Usage.Output}}, nil
}
