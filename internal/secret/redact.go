package secret

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// minSecret keeps a placeholder key such as "none" from masking ordinary words.
const minSecret = 8

// A Redactor masks the owner's secrets in text.
type Redactor struct {
	replacer *strings.Replacer
}

// Redactor covers every value in .env but Weft's own settings, and the
// environment variables whose names say that they are secret.
func (e *Env) Redactor() *Redactor {
	var secrets [][2]string
	for name, value := range e.file {
		if !strings.HasPrefix(name, "WEFT_") || secretName(name) {
			secrets = append(secrets, [2]string{value, name})
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secretName(name) {
			secrets = append(secrets, [2]string{value, name})
		}
	}
	// The longest goes first, so that one secret inside another hides no tail.
	slices.SortFunc(secrets, func(a, b [2]string) int { return cmp.Or(len(b[0])-len(a[0]), cmp.Compare(a[1], b[1])) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret[0]) >= minSecret {
			pairs = append(pairs, secret[0], "[secret "+secret[1]+"]")
		}
	}
	return &Redactor{strings.NewReplacer(pairs...)}
}

func secretName(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToUpper(name), suffix)
	})
}

// Redact returns s with each secret replaced by its name.
func (r *Redactor) Redact(s string) string { return r.replacer.Replace(s) }
