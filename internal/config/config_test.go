package config

import (
	"os"
	"testing"
)

// Whatever the file holds, a Set either leaves it alone or gives one that loads with the new value.
func FuzzSet(f *testing.F) {
	f.Add(`{"agents": {"a": {"tools": ["x"]}}, /* c */ "retry": null // d`+"\n}", "text")
	f.Add("\xef\xbb\xbf{\"Temperature\": 1,}", `"quoted" \`)
	f.Add("", "")
	home, err := OpenHome(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, content, value string) {
		if err := os.WriteFile(home.Config(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if Set(home, "agents.a.prompt", value) != nil {
			if after, _ := os.ReadFile(home.Config()); string(after) != content {
				t.Fatalf("a refused Set left %q", after)
			}
			return
		}
		live, _, err := Load(home, func(string) string { return "" }, "")
		if err != nil || live.Now().Agents["a"].Prompt != string([]rune(value)) {
			t.Fatalf("after Set: %v", err)
		}
	})
}

func TestBaseURLStaysWithTheProviderItWasGivenFor(t *testing.T) {
	home, err := OpenHome(t.TempDir())
	if err != nil || Set(home, "model", "custom/x") != nil {
		t.Fatal(err)
	}
	live, _, err := Load(home, func(name string) string { return map[string]string{"WEFT_BASE_URL": "http://localhost:1"}[name] }, "")
	if err != nil || live.Set("model", "anthropic/y") != nil {
		t.Fatal(err)
	}
	if providers := live.Now().Providers; providers["anthropic"].BaseURL != "" || providers["custom"].BaseURL == "" {
		t.Errorf("%+v", providers)
	}
}
