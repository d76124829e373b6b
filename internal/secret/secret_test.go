package secret

import (
	"encoding/json"
	"strings"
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

func TestPrivateKeysAreMaskedWithTheirHeadersAndLeaveJSONWhole(t *testing.T) {
	env, err := Load(config.Home(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	const begin, end = "-----BEGIN RSA PRIVATE KEY-----\n", "\n-----END RSA PRIVATE KEY-----"
	body := strings.Repeat("c2FtcGxl", 8)
	for _, key := range []string{
		begin + body + end,
		begin + body + `"cut short`,
		begin + "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n" + body + end,
		begin + "Version: GnuPG v2.2 (GNU/Linux)\n\n" + body + end,
	} {
		quoted, _ := json.Marshal(key)
		if plain, inJSON := env.Redact(key), env.Redact(string(quoted)); strings.Contains(plain+inJSON, "c2Ft") || !json.Valid([]byte(inJSON)) {
			t.Errorf("%q and %s", plain, inJSON)
		}
	}
}
