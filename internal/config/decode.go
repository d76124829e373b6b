package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"example.com/weft/internal/text"
)

// A decoder fills Settings from a parsed file, checking each value against
// the tags of its field.
type decoder struct {
	warnings []string
	// drop has unknown keys taken out of the file, and listed in dropped.
	drop    bool
	dropped []string
}

func (d *decoder) decode(from hujson.Value, into reflect.Value, key string, tag reflect.StructTag) error {
	if from.Value.Kind() == 'n' {
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(from, into.Elem(), key, tag)
	case reflect.Struct, reflect.Map:
		object, ok := from.Value.(*hujson.Object)
		if !ok {
			return invalid(key, from, "an object in braces")
		}
		return d.object(object, into, key, tag)
	case reflect.Slice:
		list, ok := from.Value.(*hujson.Array)
		if !ok {
			return invalid(key, from, "a list in square brackets")
		}
		into.Set(reflect.MakeSlice(into.Type(), len(list.Elements), len(list.Elements)))
		for i, element := range list.Elements {
			if err := d.decode(element, into.Index(i), fmt.Sprintf("%s[%d]", key, i), tag); err != nil {
				return err
			}
		}
		return nil
	}
	literal, _ := from.Value.(hujson.Literal)
	if kind := from.Value.Kind(); tag.Get("is") == "scalar" && (kind == '0' || kind == 't' || kind == 'f') {
		literal = hujson.String(string(literal))
	}
	if json.Unmarshal(literal, into.Addr().Interface()) != nil || !allowed(into, tag) {
		return invalid(key, from, expectation(into.Kind(), tag))
	}
	return nil
}

func (d *decoder) object(from *hujson.Object, into reflect.Value, parent string, tag reflect.StructTag) error {
	seen := map[string]bool{}
	for _, member := range slices.Clone(from.Members) {
		name := memberName(member)
		var err error
		if into.Kind() == reflect.Map {
			value := reflect.New(into.Type().Elem()).Elem()
			err = d.decode(member.Value, value, join(parent, name), tag)
			if into.IsNil() {
				into.Set(reflect.MakeMap(into.Type()))
			}
			if member.Value.Value.Kind() != 'n' {
				into.SetMapIndex(reflect.ValueOf(name), value)
			}
		} else if field, ok := fieldNamed(into.Type(), name); ok {
			name = keyOf(field)
			err = d.decode(member.Value, into.FieldByIndex(field.Index), join(parent, name), field.Tag)
		} else {
			if d.warnings = append(d.warnings, unknown(into.Type(), parent, name)); d.drop {
				d.dropped = append(d.dropped, fmt.Sprintf("- %s: %s", join(parent, name), text.Line(member.Value.String(), 200)))
				from.Members = slices.DeleteFunc(from.Members, func(m hujson.ObjectMember) bool { return memberName(m) == name })
			}
			continue
		}
		if err != nil {
			return err
		}
		if seen[name] {
			return fmt.Errorf("%s is set twice; remove one", join(parent, name))
		}
		seen[name] = true
	}
	return nil
}

func memberName(member hujson.ObjectMember) string {
	return member.Name.Value.(hujson.Literal).String()
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

func fields(of reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(of), func(f reflect.StructField) bool { return f.Anonymous })
}

// fieldNamed finds a field by its key in any letter case, with or without underscores.
func fieldNamed(of reflect.Type, name string) (reflect.StructField, bool) {
	for _, field := range fields(of) {
		if text.SameKey(keyOf(field), name) || slices.Contains(strings.Fields(field.Tag.Get("alias")), name) {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

func unknown(of reflect.Type, parent, name string) string {
	var known []string
	for _, field := range fields(of) {
		known = append(known, keyOf(field))
	}
	return fmt.Sprintf("%s is not a setting; the nearest is %s", join(parent, name), join(parent, text.Nearest(name, known)))
}

func invalid(key string, value hujson.Value, want string) error {
	value = value.Clone()
	value.Minimize()
	if key == "" {
		key = "the content"
	}
	return fmt.Errorf("%s is %s, but must be %s", key, text.Line(value.String(), 80), want)
}

var checks = map[string]struct {
	want string
	ok   func(string) bool
}{
	"model": {`provider/model, such as "anthropic/claude-sonnet-5-5"`, func(s string) bool {
		provider, model, _ := strings.Cut(s, "/")
		return provider != "" && model != ""
	}},
	"embeddings": {`"local", "none", "auto" or provider/model, such as "openai/text-embedding-3-small"`, func(s string) bool {
		provider, model, _ := strings.Cut(s, "/")
		return s == "local" || s == "none" || s == "auto" || provider != "" && model != ""
	}},
	"url": {`an address such as "http://127.0.0.1:8080/v1"`, func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	}},
	"host":  {`a host such as "api.github.com", "*.example.com" or "127.0.0.1:9000", with no scheme or path`, isHost},
	"hosts": {`a host such as "api.github.com" or "*.example.com", or "*" for every public one`, func(s string) bool { return s == "*" || isHost(s) }},
	"zone": {`a time zone such as "Europe/Paris"`, func(s string) bool {
		_, err := time.LoadLocation(s)
		return err == nil
	}},
}

func isHost(s string) bool {
	u, err := url.Parse("//" + s)
	_, notAddress := netip.ParseAddr(s)
	return notAddress == nil || err == nil && u.Host == s && u.Hostname() != "" && !strings.Contains(strings.TrimPrefix(s, "*."), "*")
}

// allowed reports whether value is within the bounds of tag. It puts a word
// from a oneof list into lower case.
func allowed(value reflect.Value, tag reflect.StructTag) bool {
	if bounds, ok := tag.Lookup("range"); ok {
		var least, most float64
		_, err := fmt.Sscan(bounds, &least, &most)
		number := value.Convert(reflect.TypeFor[float64]()).Float()
		return err == nil && least <= number && number <= most
	}
	if words, ok := tag.Lookup("oneof"); ok {
		value.SetString(strings.ToLower(value.String()))
		return slices.Contains(strings.Fields(words), value.String())
	}
	if check, ok := checks[tag.Get("is")]; ok {
		return value.String() == "" || check.ok(value.String())
	}
	return true
}

func expectation(kind reflect.Kind, tag reflect.StructTag) string {
	if words, ok := tag.Lookup("oneof"); ok {
		return "one of " + strings.ReplaceAll(words, " ", ", ")
	}
	if check, ok := checks[tag.Get("is")]; ok {
		return check.want
	}
	want := map[reflect.Kind]string{
		reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.String: "text in quotes",
	}[kind]
	if bounds, ok := tag.Lookup("range"); ok {
		want += " from " + strings.Replace(bounds, " ", " to ", 1)
	}
	return want
}

const maxFile = 1 << 20

// parse reads JSON with comments. A file with nothing in it is an empty object.
func parse(data []byte) (hujson.Value, error) {
	if len(data) > maxFile {
		return hujson.Value{}, errors.New("the file is over 1 MiB")
	}
	content := text.Decode(data)
	if strings.TrimSpace(content) == "" {
		content = "{}"
	}
	if !strings.HasSuffix(content, "\n") { // a last line comment needs its end
		content += "\n"
	}
	value, err := hujson.Parse([]byte(content))
	if err != nil {
		return value, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return value, nil
}

func decode(root hujson.Value) (*Settings, []string, error) {
	var d decoder
	settings := Defaults()
	err := d.decode(root, reflect.ValueOf(settings).Elem(), "", "")
	return settings, d.warnings, err
}
