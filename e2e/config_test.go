package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
)

func TestPrecedenceOfSettings(t *testing.T) {
	model := llmtest.Chat(t, always("ok"))
	h := newHome(t)
	used := func(want string, args ...string) {
		t.Helper()
		if h.ok(append(args, "-m", "hi")...); lastRequest(t, model).Model != want {
			t.Errorf("the model was %s, want %s", lastRequest(t, model).Model, want)
		}
	}
	h.write("config.json", `{"model": "custom/file", "providers": {"custom": {"base_url": "`+model.URL+`"}}}`)
	h.write(".env", "CUSTOM_API_KEY="+llmtest.Key)
	used("file")
	h.write(".env", "\xef\xbb\xbf# keys\r\n\r\nexport CUSTOM_API_KEY=\""+llmtest.Key+"\"\r\nWEFT_MODEL = custom/dotenv\r\n")
	used("dotenv")
	h.env = append(h.env, "WEFT_MODEL=custom/environment")
	used("environment")
	used("flag", "--model", "custom/flag")
}

func TestBrokenSettingsGiveOneMessageAndAreNeverOverwritten(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, always("ok")))
	h.ok("-s", "c", "-m", "before")
	for content, want := range map[string]string{
		"{\n\"model\": \"a/b\"\n\"maxSteps\": 3}":      "line 3",
		`{"temperature": 2.5}`:                         "temperature is 2.5, but must be a number from 0 to 2",
		`{"max_tokens": "many"}`:                       `maxTokens is "many", but must be a whole number from 16 to 1000000`,
		`{"agents": {"a": {"reasoningEffort": "up"}}}`: `agents.a.reasoningEffort is "up", but must be one of none, minimal, low`,
		`{"timezone": "Paris"}`:                        `timezone is "Paris"`,
		`{"model": "gpt"}`:                             "provider/model",
		`{"maxSteps": 1, "max_steps": 2}`:              "maxSteps is set twice",
		`[]`:                                           "must be an object",
	} {
		h.write("config.json", content)
		for _, args := range [][]string{{"-m", "hi"}, {"config", "set", "retry.attempts", "2"}} {
			message := h.fails(1, args...)
			if contains(t, message, want); strings.Count(message, "\n") != 1 || h.read("config.json") != content {
				t.Errorf("%s became %s, with:\n%s", content, h.read("config.json"), message)
			}
		}
	}
	h.write("config.json", `{"temperature": 2.5, "temprature": 1, "retry": {"atempts": 1}}`)
	h.ok("config", "set", "temperature", "1")
	r := h.pipe("", "-m", "hi")
	contains(t, r.stderr, "temprature is not a setting; the nearest is temperature", "the nearest is retry.attempts")
	contains(t, r.stdout+h.ok("conversations", "show", "c"), "ok\n", "before")
}

func TestConfigSetKeepsCommentsAndSpelling(t *testing.T) {
	h := newHome(t)
	h.write("config.json", "\xef\xbb\xbf// mine\r\n{\r\n  \"Max_Tokens\": 100, // enough\r\n}")
	for _, pair := range [][2]string{
		{"maxTokens", "200"}, {"reasoning_effort", "HIGH"}, {"agents.r.tools", "exec, read_file"}, {"agents.r.prompt", "42"},
		{"access.paths.~/my.notes", "read"}, {"providers.custom", `{"baseUrl": "http://localhost:1/v1"}`},
	} {
		h.ok("config", "set", pair[0], pair[1])
	}
	contains(t, strings.Join(strings.Fields(h.read("config.json")), " "), "// mine", `"Max_Tokens": 200, // enough`, `"~/my.notes": "read"`)
	for key, want := range map[string]string{"max_tokens": "200", "reasoningEffort": "high", "agents.r.prompt": "42", "providers.custom.baseUrl": "http://localhost:1/v1", "maxSteps": "50"} {
		if got := h.ok("config", "get", key); got != want+"\n" {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if tools := decode[[]string](h, "config", "get", "agents.r.tools", "--json"); strings.Join(tools, "+") != "exec+read_file" {
		t.Errorf("tools: %q", tools)
	}
	contains(t, h.fails(1, "config", "set", "temperature", "-1"), "from 0 to 2")
	contains(t, h.fails(1, "config", "set", "modell", "a/b"), "the nearest is model")
	h.ok("config", "unset", "maxTokens")
	lacks(t, h.read("config.json"), "200")
}

func TestSecrets(t *testing.T) {
	model := llmtest.Chat(t, always("ok"))
	h := newHome(t)
	h.env = append(h.env, "WEFT_MODEL="+model.Model, "WEFT_BASE_URL="+model.URL)
	h.write(".env", "# my keys\nCUSTOM_API_KEY=old\nOTHER=1")
	contains(t, h.pipe(llmtest.Key+"\n", "secret", "set", "CUSTOM_API_KEY").stderr+h.read(".env"), "# my keys\nOTHER=1\n")
	h.ok("-m", "is my key "+llmtest.Key+"?")
	contains(t, lastRequest(t, model).Last().Text, "is my key [secret CUSTOM_API_KEY]?")
	if files := h.holding(llmtest.Key); len(files) != 1 {
		t.Errorf("the key is in %q", files)
	}
	h.ok("secret", "remove", "OTHER")
	if out := h.ok("secret", "list"); out != "CUSTOM_API_KEY\n" {
		t.Errorf("the list is %q", out)
	}
	contains(t, h.fails(1, "secret", "remove", "OTHER"), "no secret is named OTHER")

	h.write(".env", "A=1\nsk-pasted-by-mistake\n")
	message := h.fails(1, "-m", "hi")
	contains(t, message, "line 2")
	lacks(t, message, "sk-pasted")
}

func TestFirstRunFindsAKeyProvesItAndMakesAPrivateHome(t *testing.T) {
	model := llmtest.Anthropic(t, always("hello"))
	h := newHome(t)
	contains(t, h.fails(1, "-m", "hi"), "weft setup", "ANTHROPIC_API_KEY")

	h.env = append(h.env, "WEFT_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=sk-wrong-key-123")
	contains(t, h.fails(1, "-m", "hi"), "refused the key")
	if _, err := os.Stat(filepath.Join(h.dir, "config.json")); err == nil {
		t.Error("a model that did not answer was saved")
	}

	h.env = append(h.env, "ANTHROPIC_API_KEY="+llmtest.Key)
	for range 2 {
		contains(t, h.ok("-m", "hi"), "hello")
	}
	if n := len(model.Requests()); n != 3 {
		t.Errorf("%d requests, want one proof and two turns", n)
	}
	contains(t, h.ok("config", "get", "model"), "anthropic/")
	for _, name := range []string{".", "config.json", "data/weft.db"} {
		if info, err := os.Stat(filepath.Join(h.dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is not private: %v %v", name, info, err)
		}
	}
}
