package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"example.com/weft/internal/text"
)

// Live holds the settings in force: flags over the environment over
// config.json over the defaults. It is safe for concurrent use.
type Live struct {
	home Home
	// model is the one that a flag or the environment chose, if any.
	model atomic.Pointer[string]
	// embeddings is WEFT_EMBEDDINGS.
	embeddings string
	// baseURL is WEFT_BASE_URL. It stays with the provider chosen at the start,
	// so that a later switch cannot send another provider's key there.
	baseURL, provider string
	current           atomic.Pointer[Settings]
}

// Load reads the settings. The warnings name keys that were ignored.
func Load(home Home, env func(string) string, flagModel string) (*Live, []string, error) {
	l := &Live{home: home, baseURL: env("WEFT_BASE_URL"), embeddings: env("WEFT_EMBEDDINGS")}
	for _, layer := range [][2]string{{"WEFT_MODEL", env("WEFT_MODEL")}, {"--model", flagModel}} {
		if err := check("model", layer[0], layer[1]); err != nil {
			return nil, nil, err
		}
		if layer[1] != "" {
			l.model.Store(&layer[1])
		}
	}
	if err := check("url", "WEFT_BASE_URL", l.baseURL); err != nil {
		return nil, nil, err
	}
	if err := check("embeddings", "WEFT_EMBEDDINGS", l.embeddings); err != nil {
		return nil, nil, err
	}
	warnings, err := l.read(true)
	return l, warnings, err
}

// Now returns the current settings, which the caller must not change.
func (l *Live) Now() *Settings { return l.current.Load() }

// Reload reads config.json again. If it is broken, the settings stay as they were.
func (l *Live) Reload() (warnings []string, err error) { return l.read(false) }

// Set writes one value as the function Set does, and puts it in force. The empty value brings back the default.
func (l *Live) Set(key, value string) error {
	write := func() error { return Set(l.home, key, value) }
	if value == "" {
		write = func() error { return Unset(l.home, key) }
	}
	if err := write(); err != nil {
		return err
	}
	if text.SameKey(key, "model") { // the latest choice wins
		l.model.Store(nil)
	}
	_, err := l.Reload()
	return err
}

func (l *Live) read(first bool) ([]string, error) {
	data, err := os.ReadFile(l.home.Config())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	root, err := parse(data)
	if err != nil {
		return nil, broken(l.home, err)
	}
	settings, warnings, err := decode(root)
	if err != nil {
		return nil, broken(l.home, err)
	}
	for i, warning := range warnings {
		warnings[i] = l.home.Config() + ": " + warning
	}
	if model := l.model.Load(); model != nil {
		settings.Model = *model
	}
	if l.embeddings != "" {
		settings.Memory.Embeddings = l.embeddings
	}
	if first {
		l.provider, _, _ = strings.Cut(settings.Model, "/")
	}
	if l.baseURL != "" && l.provider != "" {
		settings.SetBaseURL(l.provider, l.baseURL)
	}
	l.current.Store(settings)
	return warnings, nil
}

// SetBaseURL sets a provider's address.
func (s *Settings) SetBaseURL(name, address string) {
	if s.Providers == nil {
		s.Providers = map[string]Provider{}
	}
	provider := s.Providers[name]
	provider.BaseURL = address
	s.Providers[name] = provider
}

func check(kind, name, value string) error {
	if value != "" && !checks[kind].ok(value) {
		return fmt.Errorf("%s is %q, but must be %s", name, value, checks[kind].want)
	}
	return nil
}

func broken(home Home, err error) error {
	return fmt.Errorf("%s: %w. Correct the file and try again; it was not changed", home.Config(), err)
}

// UseModel puts a model in force until the process ends, over whatever chose one before.
func (l *Live) UseModel(name string) error {
	l.model.Store(&name)
	_, err := l.Reload()
	return err
}
