package config

import (
	"encoding/json"
	"reflect"
	"strings"
)

// A Common is a setting that menus offer, with the value in force.
type Common struct {
	Key     string   `json:"key"`
	Help    string   `json:"help"`
	Value   string   `json:"value"`
	Choices []string `json:"choices,omitempty"`
}

// Common lists the settings that people change most. None widens access.
func (s *Settings) Common() []Common {
	list := []Common{
		{Key: "model", Help: "Model"},
		{Key: "reasoningEffort", Help: "How hard it thinks"},
		{Key: "temperature", Help: "Temperature"},
		{Key: "maxSteps", Help: "Model calls in a turn"},
		{Key: "budget.dayUsd", Help: "Daily cap, in dollars"},
		{Key: "timezone", Help: "Time zone"},
		{Key: "memory.recallChars", Help: "Characters recalled before a turn"},
		{Key: "memory.distil", Help: "Turn what I say into notes"},
		{Key: "initiative.thoughts", Help: "Raise things unasked"},
	}
	for i := range list {
		c := &list[i]
		steps, kind, _ := resolve(c.Key) // these keys exist
		value, _ := s.Get(c.Key)
		if json.Unmarshal(value, &c.Value) != nil {
			c.Value = string(value)
		}
		if c.Choices = strings.Fields(reflect.TypeFor[Settings]().FieldByIndex(steps[0].field).Tag.Get("oneof")); kind.Kind() == reflect.Bool {
			c.Choices = []string{"true", "false"}
		} else if len(c.Choices) == 0 {
			c.Choices = nil
		}
	}
	return list
}
