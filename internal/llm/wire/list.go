package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
)

// A Lister is a back end that can ask its provider for the models on offer.
type Lister interface {
	Models(ctx context.Context) ([]Listed, error)
}

// Listed is one model of a provider's list. Window is 0 if the list does not say.
type Listed struct {
	ID     string
	Window int
}

// List reads a list of models in any of the shapes that providers give it.
func (e Endpoint) List(ctx context.Context, x Exchange) ([]Listed, error) {
	var body json.RawMessage
	if err := e.Get(ctx, x, &body); err != nil {
		return nil, err
	}
	var list struct {
		Data, Models []struct {
			ID, Name      string
			ContextLength int `json:"context_length"`
			ContextWindow int `json:"context_window"`
			MaxModelLen   int `json:"max_model_len"`
		}
	}
	// Fields of another type stay empty.
	if _ = json.Unmarshal(body, &list); body[0] == '[' {
		_ = json.Unmarshal(body, &list.Data)
	}
	if list.Data == nil {
		list.Data = list.Models
	}
	var models []Listed
	for _, m := range list.Data {
		if id := strings.TrimPrefix(cmp.Or(m.ID, m.Name), "models/"); id != "" {
			models = append(models, Listed{id, cmp.Or(m.MaxModelLen, m.ContextLength, m.ContextWindow)})
		}
	}
	return models, nil
}
