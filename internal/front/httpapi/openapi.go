package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/weft/internal/event"
)

type operation struct {
	Summary    string          `json:"summary"`
	Parameters []parameter     `json:"parameters,omitempty"`
	Body       *body           `json:"requestBody,omitempty"`
	Responses  map[string]body `json:"responses"`
	Security   []none          `json:"security,omitzero"`
}

type parameter struct {
	Name     string             `json:"name"`
	In       string             `json:"in"`
	Required bool               `json:"required"`
	Schema   *jsonschema.Schema `json:"schema"`
}

type body struct {
	Description string           `json:"description"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content,omitempty"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema,omitempty"`
}

func typeOf[T any]() reflect.Type { return reflect.TypeFor[T]() }

func (s *server) openAPI(request, none) (json.RawMessage, error) {
	var failed error
	types := map[reflect.Type]*jsonschema.Schema{
		typeOf[json.RawMessage](): {}, typeOf[event.Event](): {Type: "object"}, typeOf[time.Time](): {Type: "string", Format: "date-time"},
	}
	schema := func(of reflect.Type) *jsonschema.Schema {
		found, err := jsonschema.ForType(of, &jsonschema.ForOptions{TypeSchemas: types})
		if err != nil {
			failed = err
			return &jsonschema.Schema{}
		}
		open(found)
		return found
	}
	types[typeOf[content]()] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, schema(typeOf[[]part]())}}
	asJSON := func(of reflect.Type) map[string]media { return map[string]media{"application/json": {schema(of)}} }

	paths := map[string]map[string]operation{"/mcp": {"post": {Summary: "The Model Context Protocol, over streamable HTTP", Responses: map[string]body{"default": {Description: "As the protocol says"}}}}}
	for _, r := range s.routes {
		method, path, _ := strings.Cut(r.pattern, " ")
		success := body{Description: http.StatusText(r.status)}
		switch {
		case path == "/metrics":
			success.Content = map[string]media{"text/plain": {}}
		case r.out == typeOf[written]():
			success.Content = map[string]media{"text/event-stream": {}}
		case r.out != typeOf[none]():
			if success.Content = asJSON(r.out); r.out == typeOf[completion]() {
				success.Content["text/event-stream"] = media{}
			}
		}
		op := operation{Summary: r.summary, Responses: map[string]body{strconv.Itoa(r.status): success, "default": {Description: "An error", Content: asJSON(typeOf[errorReply]())}}}
		if strings.Contains(path, "{id}") {
			op.Parameters = []parameter{{"id", "path", true, &jsonschema.Schema{Type: "string"}}}
		}
		for field := range r.in.Fields() {
			if name := field.Tag.Get("query"); name != "" {
				op.Parameters = append(op.Parameters, parameter{name, "query", false, schema(field.Type)})
			}
		}
		if in := schema(r.in); len(in.Properties) > 0 {
			op.Body = &body{"The request", len(in.Required) > 0, asJSON(r.in)}
		}
		if path == "/health" {
			op.Security = []none{}
		}
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(method)] = op
	}
	if failed != nil {
		return nil, failed
	}
	described, err := json.Marshal(paths)
	return json.RawMessage(`{"openapi":"3.1.0","info":{"title":"Weft","version":` + strconv.Quote(s.Version) + `},"security":[{"token":[]}],
		"components":{"securitySchemes":{"token":{"type":"http","scheme":"bearer"}}},"paths":` + string(described) + "}"), err
}

// open lets objects have other members: requests' are ignored, and replies may gain some.
func open(s *jsonschema.Schema) {
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	for _, property := range s.Properties {
		open(property)
	}
	if s.Items != nil {
		open(s.Items)
	}
}
