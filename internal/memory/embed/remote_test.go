package embed

import (
	"math"
	"testing"
	"time"

	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm/llmtest"
	"example.com/weft/internal/store"
)

func TestRemoteVectorsHaveLengthOne(t *testing.T) {
	server, settings, network := llmtest.Embeddings(t, 250), config.Defaults(), &egress.Gate{}
	defer network.Close()
	settings.Providers = map[string]config.Provider{"openai": {BaseURL: server.URL}}
	ledger := must(store.OpenMemory())
	defer ledger.Close()
	remote := Remote(infer.New(infer.Options{
		Ledger:   ledger,
		Now:      time.Now,
		Settings: func() *config.Settings { return settings },
		Env:      func(string) string { return llmtest.Key },
		Client:   network.Trusted,
		Audit:    func(store.AuditRow) {},
	}), server.Model)
	v := must(remote.Embed(t.Context(), []string{"the red ferry", "a red ferry", "rent is due"}))
	if self, near, far := Dot(v[0], v[0]), Dot(v[0], v[1]), Dot(v[0], v[2]); math.Abs(float64(self)-1) > 1e-5 || near < 0.5 || far > 0.3 {
		t.Error(self, near, far)
	}
	if Coverage(remote, "北京") != 1 {
		t.Error("a provider's model is taken for English only")
	}
}
