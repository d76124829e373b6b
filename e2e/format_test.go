package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weft/internal/llm/llmtest"
)

var storeHome = flag.Bool("store-home", false, "add a home of the current format to testdata/homes")

// liveIn leaves something of each kind in a home, and copies it to where the homes of each format are kept.
func (h *home) liveIn() {
	h.write("system.md", "Answer in few words.\n")
	h.ok("config", "set", "timezone", "Europe/Paris")
	h.ok("-s", "garden", "-m", "The pear tree was planted in 2019")
	h.ok("-s", "garden", "-m", `call memory_write {"target":"Garden","content":"The [[Shed]] key is under the pot"}`)
	h.ok("cron", "add", "--cron", "0 9 * * sun", "Water the fern")
	h.ok("memory", "add", "--space", "club", "The club meets on Tuesdays")
	if err := os.CopyFS(filepath.Join("testdata", "homes", h.sql("PRAGMA user_version")[0]), os.DirFS(h.dir)); err != nil {
		h.t.Fatal(err)
	}
}

func TestAHomeOfEachFormatOpensWhole(t *testing.T) {
	t.Parallel()
	model := llmtest.Chat(t, scenes)
	current := newHome(t).use(model)
	if current.ok("conversations"); *storeHome {
		current.liveIn()
	}
	for format := range unmarshal[int](t, current.sql("PRAGMA user_version")[0]) {
		h := newHome(t).use(model)
		if err := os.CopyFS(h.dir, os.DirFS(fmt.Sprint("testdata/homes/", format+1))); err != nil {
			t.Fatal(err)
		}
		contains(t, h.ok("config", "get", "timezone"), "Europe/Paris")
		contains(t, h.ok("cron"), "Water the fern")
		contains(t, h.ok("memory", "search", "pear tree"), "planted in 2019")
		contains(t, h.ok("memory", "search", "--space", "club", "club"), "Tuesdays")
		contains(t, h.ok("memory", "links", "Shed"), "Garden")
		contains(t, h.ok("audit"), "memory_write")
		h.ok("-s", "garden", "-m", "and now?")
		if sent := string(lastRequest(t, model).Body); strings.Count(sent, "under the pot") < 2 {
			t.Error("the conversation has lost its tool call:", sent)
		} else {
			contains(t, sent, "Answer in few words", "planted in 2019")
		}
	}
}
