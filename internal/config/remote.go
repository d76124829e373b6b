package config

import (
	"fmt"
	"path"
	"strings"
)

// harmless lists the settings that give no tool, host or person more reach.
var harmless = strings.Fields(`model fallback temperature maxTokens reasoningEffort maxSteps prompt timezone retry/* budget/*
	initiative/thoughts initiative/perDay initiative/quietFrom initiative/quietUntil initiative/repeatHours
	memory/recallChars memory/compactAt memory/distil memory/quietSeconds providers/*/contextWindow
	agents/*/model agents/*/prompt agents/*/maxSteps agents/*/temperature agents/*/maxTokens agents/*/reasoningEffort`)

// SetRemotely is Set for someone who is not at this machine's terminal.
func (l *Live) SetRemotely(key, value string) error {
	steps, _, err := resolve(key)
	if err != nil {
		return err
	}
	var names []string
	for _, step := range steps {
		names = append(names, strings.ReplaceAll(step.name, "/", "_"))
	}
	for _, pattern := range harmless {
		if ok, _ := path.Match(pattern, strings.Join(names, "/")); ok { // the patterns are valid
			return l.Set(key, value)
		}
	}
	return fmt.Errorf("%q could widen what Weft may reach, so it is changed only on its own machine, with `weft config set`", key)
}
