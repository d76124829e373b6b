package e2e

import (
	"os"
	"testing"

	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/testenv"
)

func TestDeletingAConversationLeavesNoByte(t *testing.T) {
	h := newHome(t).use(llmtest.Chat(t, puppet(employer)))
	h.ok("-s", "kept", "-m", "The tiles come on Friday")
	server := h.serve() // it keeps the write-ahead logs in place
	h.ok("-s", "gone", "-m", "The safe opens with quokka")
	h.ok("-s", "gone", "-m", `memory_search {"query": "quokka"}`)
	h.ok("memory", "reindex")
	contains(t, server.post("/v1/memory/search", `{"query": "safe"}`, 200), "quokka")
	h.ok("conversations", "delete", "gone")
	if left := h.holding("quokka"); len(left) > 0 {
		t.Errorf("it is still in %q", left)
	}
	contains(t, server.post("/v1/memory/search", `{"query": "tiles"}`, 200), "Friday")
}

func TestWhatIsForgottenIsNotFoundByMeaning(t *testing.T) {
	models := os.Getenv("WEFT_TEST_MODELS")
	testenv.Need(t, models != "", "WEFT_TEST_MODELS is not set; .ci/embedding-models downloads the models")
	h := newHome(t)
	h.env = append(h.env, "WEFT_EMBEDDINGS=local")
	h.ok("config", "set", "memory.modelDir", models)
	h.ok("memory", "add", "- My dentist is Okonkwo")
	h.ok("memory", "ingest", h.write("../health.md", "- Okonkwo filled a molar\n- The bicycle has a flat tyre\n"))
	contains(t, h.ok("memory", "search", "who looks after teeth"), "dentist", "molar")
	h.ok("memory", "forget", "--yes", "Okonkwo")
	lacks(t, h.ok("memory", "search", "who looks after teeth"), "dentist", "molar")
	if left := h.holding("Okonkwo"); len(left) > 0 {
		t.Errorf("it is still in %q", left)
	}
	contains(t, h.ok("memory", "search", "bike puncture"), "tyre")
}

func TestForgettingTakesOneItemWhateverTheLineEnds(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		h := newHome(t)
		h.write("memory/owner/notes/List.md", "- milk"+end+"- saffron"+end+"- rice"+end)
		contains(t, h.ok("memory", "forget", "--yes", "saffron"), "List.md:2")
		if got := h.ok("memory", "get", "--json", "List"); got != `{"path":"notes/List.md","text":"- milk\n- rice\n","outside":false}`+"\n" {
			t.Errorf("%q: %s", end, got)
		}
	}
}
