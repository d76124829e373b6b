package secret

import (
	"testing"

	"pgregory.net/rapid"

	"example.com/weft/internal/config"
)

func TestAnySecretReadsBackTheSameOrIsRefused(t *testing.T) {
	home, err := config.OpenHome(t.TempDir())
	if err != nil || Set(home, "NEIGHBOUR", "007") != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("aZ09$'\"\\# =\n{}é!`")), 1, 12, -1).Draw(t, "value")
		setErr := Set(home, "TRIED", value)
		env, err := Load(home)
		if err != nil || env.Get("NEIGHBOUR") != "007" || setErr == nil && env.Get("TRIED") != value {
			t.Fatalf("read back %q, %v", env.Get("TRIED"), err)
		}
	})
	for _, usual := range []string{"sk-abc_123", "pa$$word#1", "it's", "-----BEGIN KEY-----\nabc\n-----END KEY-----"} {
		if err := Set(home, "TRIED", usual); err != nil {
			t.Errorf("%q: %v", usual, err)
		}
	}
}
