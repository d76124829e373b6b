package config

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/text"
)

// A step is one part of a dotted key.
type step struct {
	name  string
	field []int // nil for the key of a map
}

// resolve splits a dotted key and gives the type of its value. The key of a
// map of plain values takes all the rest, so that paths and hosts may hold dots.
func resolve(key string) ([]step, reflect.Type, error) {
	var steps []step
	var parent string
	at := reflect.TypeFor[Settings]()
	for key != "" {
		name, rest, _ := strings.Cut(key, ".")
		switch at.Kind() {
		case reflect.Struct:
			field, ok := fieldNamed(at, name)
			if !ok {
				return nil, nil, errors.New(unknown(at, parent, name))
			}
			steps, at = append(steps, step{keyOf(field), field.Index}), field.Type
		case reflect.Map:
			if at = at.Elem(); at.Kind() != reflect.Struct {
				name, rest = key, ""
			} else if at == reflect.TypeFor[Model]() { // a model's name may hold dots too
				name, rest = key, ""
				if dot := strings.LastIndexByte(key, '.'); dot >= 0 && !strings.ContainsAny(key[dot:], "0123456789-:/") {
					name, rest = key[:dot], key[dot+1:]
				}
			}
			steps = append(steps, step{name: name})
		default:
			return nil, nil, errors.New(parent + " has no part named " + name)
		}
		parent, key = join(parent, steps[len(steps)-1].name), rest
	}
	return steps, at, nil
}

// Get returns the value of a dotted key as JSON: all settings for the empty
// key, and null for one that is not set.
func (s *Settings) Get(key string) (json.RawMessage, error) {
	steps, _, err := resolve(key)
	if err != nil {
		return nil, err
	}
	value := reflect.ValueOf(s).Elem()
	for _, step := range steps {
		if step.field != nil {
			value = value.FieldByIndex(step.field)
		} else if value = value.MapIndex(reflect.ValueOf(step.name)); !value.IsValid() {
			return json.RawMessage("null"), nil
		}
	}
	return json.MarshalIndent(value.Interface(), "", "  ")
}

// Set writes one value into config.json, keeping its comments and the
// spelling of its keys. Text needs no quotes, a list may be written a,b, and
// anything else is JSON. Nothing is written unless the result is valid.
func Set(home Home, key, value string) error {
	steps, kind, err := resolve(key)
	if err != nil {
		return err
	}
	parsed, err := hujson.Parse([]byte(value))
	switch {
	case kind.Kind() == reflect.Slice && !strings.HasPrefix(value, "["):
		list := &hujson.Array{}
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			list.Elements = append(list.Elements, hujson.Value{Value: hujson.String(strings.TrimSpace(item))})
		}
		parsed = hujson.Value{Value: list}
	case kind.Kind() == reflect.String || err != nil:
		parsed = hujson.Value{Value: hujson.String(value)}
	}
	return edit(home, steps, parsed.Value)
}

// Unset removes a key from config.json, so that its default applies.
func Unset(home Home, key string) error {
	steps, _, err := resolve(key)
	if err != nil {
		return err
	}
	return edit(home, steps, nil)
}

func edit(home Home, steps []step, value hujson.ValueTrimmed) error {
	if len(steps) == 0 {
		return errors.New("name a setting; `weft config get` lists them")
	}
	return disk.Update(home.Config(), home.EditLock(), func(data []byte) ([]byte, error) {
		root, err := parse(data)
		if err != nil {
			return nil, broken(home, err)
		}
		if root.Value.Kind() != '{' {
			return nil, broken(home, invalid("", root, "an object in braces"))
		}
		put(&root, steps, value)
		if _, _, err := decode(root); err != nil {
			return nil, err
		}
		root.Format()
		return root.Pack(), nil
	})
}

// put sets the value at the end of steps, or removes it if value is nil.
func put(at *hujson.Value, steps []step, value hujson.ValueTrimmed) {
	if len(steps) == 0 {
		at.Value = value
		return
	}
	object, ok := at.Value.(*hujson.Object)
	if !ok {
		object = &hujson.Object{}
		at.Value = object
	}
	i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool {
		return memberName(m) == steps[0].name || steps[0].field != nil && text.SameKey(memberName(m), steps[0].name)
	})
	switch {
	case value == nil && i < 0:
		return
	case value == nil && len(steps) == 1:
		object.Members = slices.Delete(object.Members, i, i+1)
		return
	case i < 0:
		// A comment after the last member stays on that member's line.
		before := append(hujson.Extra(strings.TrimRight(string(object.AfterExtra), " \t\r\n")), '\n')
		object.AfterExtra = hujson.Extra("\n")
		i = len(object.Members)
		object.Members = append(object.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: hujson.String(steps[0].name)}})
	}
	put(&object.Members[i].Value, steps[1:], value)
}
