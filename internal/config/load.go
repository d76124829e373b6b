package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Load reads config.json and lays WEFT_MODEL and WEFT_BASE_URL from env over
// it, and over those the model named by a flag, if any. The warnings name
// keys that were ignored.
func Load(home Home, env func(string) string, flagModel string) (*Settings, []string, error) {
	data, err := os.ReadFile(home.Config())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	root, err := parse(data)
	if err != nil {
		return nil, nil, broken(home, err)
	}
	settings, warnings, err := decode(root)
	if err != nil {
		return nil, nil, broken(home, err)
	}
	for i, warning := range warnings {
		warnings[i] = home.Config() + ": " + warning
	}
	for _, layer := range [][2]string{{"WEFT_MODEL", env("WEFT_MODEL")}, {"--model", flagModel}} {
		if layer[1] == "" {
			continue
		}
		if err := check("model", layer[0], layer[1]); err != nil {
			return nil, nil, err
		}
		settings.Model = layer[1]
	}
	if address := env("WEFT_BASE_URL"); address != "" {
		if err := check("url", "WEFT_BASE_URL", address); err != nil {
			return nil, nil, err
		}
		settings.SetBaseURL(address)
	}
	return settings, warnings, nil
}

// SetBaseURL sets the address of the default model's provider.
func (s *Settings) SetBaseURL(address string) {
	name, _, ok := strings.Cut(s.Model, "/")
	if !ok {
		return
	}
	if s.Providers == nil {
		s.Providers = map[string]Provider{}
	}
	provider := s.Providers[name]
	provider.BaseURL = address
	s.Providers[name] = provider
}

func check(kind, name, value string) error {
	if !checks[kind].ok(value) {
		return fmt.Errorf("%s is %q, but must be %s", name, value, checks[kind].want)
	}
	return nil
}

func broken(home Home, err error) error {
	return fmt.Errorf("%s: %w. Correct the file and try again; it was not changed", home.Config(), err)
}
