package tool

import (
	"encoding/json"
	"testing"
)

// Whatever a model writes is refused, or becomes arguments that casting leaves as they are.
func FuzzArguments(f *testing.F) {
	type args struct {
		Name  string          `json:"name" oneof:"a b"`
		Count int             `json:"count,omitempty" range:"1 9"`
		Sure  bool            `json:"sure,omitempty"`
		List  []string        `json:"list,omitempty"`
		Free  json.RawMessage `json:"free,omitempty"`
	}
	schema, err := schemaFor[args]()
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{`{"Name":"A","count":"3.0","sure":"True","list":7,"free":"{}"}`, `"{\"name\":\"b\"}"`, `null`, `{"name":`, `{"name":"a","list":[null,1]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		valid, err := schema.check(arguments)
		if err != nil {
			return
		}
		if again, err := schema.check(string(valid)); err != nil || string(again) != string(valid) {
			t.Fatalf("%s became %s, %v", valid, again, err)
		}
	})
}
