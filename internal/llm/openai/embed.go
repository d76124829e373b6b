package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/llm/wire"
)

type embedRequest struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

type embedReply struct {
	Data  []embedding `json:"data"`
	Usage struct {
		Tokens int `json:"prompt_tokens"`
	} `json:"usage"`
	Error *json.RawMessage `json:"error"`
}

type embedding struct {
	Index  int       `json:"index"`
	Vector []float32 `json:"embedding"`
}

// Embed asks the Embeddings API, in one request, for a vector for each text.
// It calls alive whenever bytes arrive.
func Embed(ctx context.Context, endpoint wire.Endpoint, model string, texts []string, alive func()) (vectors [][]float32, tokens int, err error) {
	req := embedRequest{Model: model}
	for _, text := range texts {
		req.Input = append(req.Input, wire.Filled(text))
	}
	var reply embedReply
	endpoint, x := address(endpoint, model, "/embeddings")
	err = endpoint.Stream(ctx, wire.Exchange{
		Path: x.Path, Query: x.Query, Header: x.Header, Body: req,
		Emit: func(llm.Delta) { alive() },
		Event: func(data []byte) (bool, error) {
			if err := json.Unmarshal(data, &reply); err != nil || reply.Error == nil {
				return true, err
			}
			return true, wire.Failure(data)
		},
	})
	if err != nil {
		return nil, 0, err
	}
	if len(reply.Data) != len(texts) {
		return nil, 0, &llm.Error{Kind: llm.ErrReply, Detail: fmt.Sprintf("it has %d vectors for %d texts", len(reply.Data), len(texts))}
	}
	// The sort is stable for the servers that leave the index out.
	slices.SortStableFunc(reply.Data, func(a, b embedding) int { return a.Index - b.Index })
	for _, e := range reply.Data {
		if len(e.Vector) == 0 || len(e.Vector) != len(reply.Data[0].Vector) {
			return nil, 0, &llm.Error{Kind: llm.ErrReply, Detail: "its vectors are empty or differ in width"}
		}
		vectors = append(vectors, e.Vector)
	}
	return vectors, reply.Usage.Tokens, nil
}
