package secret

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask starts what stands in the place of a secret.
const Mask = "[secret "

// minSecret keeps a placeholder key such as "none" from masking ordinary words.
const minSecret = 8

// known covers every value in .env but Weft's own settings, and the
// environment variables whose names say that they are secret.
func known(file map[string]string) *strings.Replacer {
	var secrets [][2]string
	add := func(name, value string) {
		if len(value) >= minSecret {
			for _, spelling := range []string{value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value[:len(value)/3*3]))} {
				secrets = append(secrets, [2]string{spelling, name})
			}
		}
	}
	for name, value := range file {
		if !strings.HasPrefix(name, "WEFT_") || Named(name) {
			add(name, value)
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); Named(name) {
			add(name, value)
		}
	}
	// The longest goes first, so that one secret inside another hides no tail.
	slices.SortFunc(secrets, func(a, b [2]string) int { return cmp.Or(len(b[0])-len(a[0]), cmp.Compare(a[1], b[1])) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret[0], Mask+secret[1]+"]")
	}
	return strings.NewReplacer(pairs...)
}

// Named reports whether a variable's name says that it is secret.
func Named(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToUpper(name), suffix)
	})
}

// A shape is a kind of key that is told by its looks. Its pattern runs only on text that holds its start.
type shape struct {
	start   string
	pattern func() *regexp.Regexp
}

func shaped(start, pattern string) shape {
	return shape{start, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

var shapes = []shape{
	shaped("sk-", `\bsk-(?:(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{20,}|[A-Za-z0-9]{20,}[\w-]*)`),
	shaped("k_live_", `\b[sr]k_live_\w{16,}`),
	shaped("_", `\b(?:gh[pousr]_\w{30,}|github_pat_\w{30,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,})`),
	shaped("-", `\b(?:xox[abeprs]-\d[\w-]{16,}|xapp-\d[\w-]{16,}|glpat-[\w-]{20,}|(?:xai|tvly|pplx)-(?:dev-)?[A-Za-z0-9]{30,})`),
	shaped("AKIA", `\bAKIA[A-Z0-9]{16}\b`),
	shaped("AIza", `\bAIza[\w-]{35}`),
	shaped(":AA", `\d{8,12}:AA[\w-]{33}`),
	shaped("PRIVATE KEY", `-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:Proc-Type|(?:DEK-Info|Version|Comment): [^\n\\"]*|[\w\s+/=:,]|\\[nrt/\\\n]){40,}(?:-----END [A-Z ]*-----)?`),
}

// Redact returns s with each of the owner's secrets replaced by its name, and
// without anything else that is plainly a key. It is the one redactor.
func (e *Env) Redact(s string) string {
	s = e.now.Load().replacer.Replace(s)
	if !hasLongWord(s) {
		return s
	}
	for _, shape := range shapes {
		if strings.Contains(s, shape.start) {
			s = shape.pattern().ReplaceAllLiteralString(s, Mask+"removed]")
		}
	}
	return s
}

// hasLongWord spares most text the patterns: each needs twenty characters of a key in a row.
func hasLongWord(s string) bool {
	run := 0
	for _, c := range []byte(s) {
		if run++; c != '_' && c != '-' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			run = 0
		} else if run == 20 {
			return true
		}
	}
	return false
}

// Redactor returns a Redact that also knows secrets which are not the owner's yet, by their names.
func (e *Env) Redactor(others map[string]string) func(string) string {
	replacer := known(others)
	return func(s string) string { return replacer.Replace(e.Redact(s)) }
}
