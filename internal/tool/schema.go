package tool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/weft/internal/text"
)

// A schema describes and checks one tool's arguments.
type schema struct {
	root     *jsonschema.Schema
	text     json.RawMessage // as the model sees it
	resolved func() (*jsonschema.Resolved, error)
}

func schemaFor[Args any]() (*schema, error) {
	root, err := jsonschema.For[Args](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Type: "object"},
		reflect.TypeFor[json.Number]():     {Type: "number"},
	}})
	if err != nil {
		return nil, err
	}
	if reflect.TypeFor[Args]().Kind() != reflect.Struct {
		return nil, errors.New("its arguments must be a struct")
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Args]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property := root.Properties[cmp.Or(name, field.Name)]; property != nil {
			if err := constrain(property, field.Tag); err != nil {
				return nil, fmt.Errorf("field %s: %w", field.Name, err)
			}
		}
	}
	// Unknown arguments are refused, but saying so in every schema would cost tokens.
	shown := *root
	shown.AdditionalProperties = nil
	encoded, err := json.Marshal(&shown)
	return &schema{root, encoded, sync.OnceValues(func() (*jsonschema.Resolved, error) { return root.Resolve(nil) })}, err
}

// foreignSchema takes a schema as it comes. What cannot be checked here is
// left to the tool's server, which has to check anyway: another dialect, and
// references, which may lead in circles or to the network.
func foreignSchema(written string) *schema {
	object := &jsonschema.Schema{Type: "object"}
	s := &schema{root: &jsonschema.Schema{}, text: json.RawMessage(written)}
	if json.Unmarshal(s.text, s.root) != nil {
		s.root = object
	}
	s.root.Type, s.root.Types = "object", nil
	// Some libraries list as required an argument whose default they will fill in.
	s.root.Required = slices.DeleteFunc(s.root.Required, func(name string) bool {
		return s.root.Properties[name] != nil && s.root.Properties[name].Default != nil
	})
	s.resolved = func() (*jsonschema.Resolved, error) {
		known := slices.Contains([]string{"", "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"}, s.root.Schema)
		if spelled, err := json.Marshal(s.root); err == nil && known && !bytes.Contains(spelled, []byte(`"$ref"`)) && !bytes.Contains(spelled, []byte(`"$dynamicRef"`)) {
			if resolved, err := s.root.Resolve(nil); err == nil {
				return resolved, nil
			}
		}
		return object.Resolve(nil)
	}
	return s
}

func constrain(property *jsonschema.Schema, tag reflect.StructTag) error {
	if len(property.Types) == 2 && property.Types[0] == "null" { // cast drops nulls
		property.Type, property.Types = property.Types[1], nil
	}
	for word := range strings.FieldsSeq(tag.Get("oneof")) {
		property.Enum = append(property.Enum, word)
	}
	if bounds, ok := tag.Lookup("range"); ok {
		property.Minimum, property.Maximum = new(float64), new(float64)
		_, err := fmt.Sscan(bounds, property.Minimum, property.Maximum)
		return err
	}
	return nil
}

// check returns the model's arguments cast to the schema, or what is wrong
// with them. It never completes broken JSON: half a command is another command.
func (s *schema) check(arguments string) (json.RawMessage, error) {
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	if err := json.Unmarshal([]byte(arguments), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON (%w)", err)
	}
	valid := cast(s.root, json.RawMessage(arguments))
	var instance any
	if err := json.Unmarshal(valid, &instance); err != nil {
		return nil, err
	}
	resolved, err := s.resolved()
	if err != nil {
		return nil, err
	}
	if err := resolved.Validate(instance); err != nil {
		problem := strings.NewReplacer("validating root: ", "", "validating /properties/", "").Replace(err.Error())
		return nil, fmt.Errorf("bad arguments: %s. The schema is %s", text.Line(problem, 300), s.text)
	}
	return valid, nil
}

// cast mends the slips that have one meaning: a number or a whole object in
// quotes, a bare number for text, one item for a list, null for an argument
// left out, and another spelling of a key or a listed word. Anything else is
// returned as it is, for validation to refuse.
func cast(to *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	if to == nil || to.Type == "" {
		return value
	}
	var quoted string
	if value[0] == '"' && json.Unmarshal(value, &quoted) == nil {
		if to.Type == "string" {
			return castWord(to, quoted, value)
		}
		if to.Type == "boolean" {
			quoted = strings.ToLower(quoted)
		}
		inner := bytes.TrimSpace([]byte(quoted))
		if json.Valid(inner) && inner[0] != '"' && (to.Type != "array" || inner[0] == '[') {
			value = inner
		}
	}
	switch to.Type {
	case "string":
		if value[0] != '{' && value[0] != '[' && value[0] != 'n' {
			return marshal(string(value))
		}
	case "integer":
		if whole, fraction, ok := bytes.Cut(value, []byte(".")); ok && len(bytes.Trim(fraction, "0")) == 0 && json.Valid(whole) {
			return whole
		}
	case "array":
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil {
			items = []json.RawMessage{value}
		}
		for i := range items {
			items[i] = cast(to.Items, items[i])
		}
		return marshal(items)
	case "object":
		return castObject(to, value)
	}
	return value
}

func castWord(to *jsonschema.Schema, word string, value json.RawMessage) json.RawMessage {
	if slices.Contains(to.Enum, any(word)) {
		return value
	}
	for _, listed := range to.Enum {
		if listed, ok := listed.(string); ok && strings.EqualFold(listed, word) {
			return marshal(listed)
		}
	}
	return value
}

func castObject(to *jsonschema.Schema, value json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if to.Properties == nil && value[0] == '{' || json.Unmarshal(value, &members) != nil {
		return value
	}
	out := make(map[string]json.RawMessage, len(members))
	for key, member := range members {
		if to.Properties[key] == nil {
			for name := range to.Properties {
				if members[name] == nil && out[name] == nil && text.SameKey(name, key) {
					key = name
				}
			}
		}
		// Where a schema leaves room for null, it may mean something.
		property := to.Properties[key]
		if string(member) != "null" || property != nil && property.Type == "" || property == nil && to.AdditionalProperties == nil {
			out[key] = cast(property, member)
		}
	}
	return marshal(out)
}

// marshal encodes strings and valid JSON, which cannot fail, leaving <, > and & readable.
func marshal(value any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(encoded.Bytes())
}
