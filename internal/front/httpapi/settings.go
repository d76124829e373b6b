package httpapi

import (
	"cmp"
	"encoding/json"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
)

func (s *server) settingsRoutes() []route {
	return []route{
		on("GET /v1/settings", "Show the model and its settings", s.settings),
		on("GET /v1/settings/common", "List the settings that people change most", func(request, none) ([]config.Common, error) { return s.Agent.Settings.Now().Common(), nil }),
		on("PATCH /v1/settings", "Change one setting that does not widen access", s.patchSettings),
		on("GET /v1/settings/providers", "List the providers that are ready, with their models; ask has each give its own list", s.readyProviders),
		on("GET /providers", "List every provider", func(r request, _ none) ([]infer.Offer, error) { return s.Agent.Models.Offers(r.Context(), false), nil }),
		on("POST /v1/settings/model", "Switch the model", s.switchModel),
	}
}

type settingsReply struct {
	Model    string `json:"model"`
	Provider string `json:"provider"`
	Resolved string `json:"resolvedProvider"`
	// KeyMasked shows only whether the model is ready to be called.
	KeyMasked   string   `json:"keyMasked"`
	Temperature *float64 `json:"temperature"`
	MaxTokens   int      `json:"maxTokens"`
	Window      int      `json:"contextWindowTokens"`
	MaxSteps    int      `json:"maxToolIterations"`
	Effort      string   `json:"reasoningEffort"`
	Workspace   string   `json:"workspace"`
}

func (s *server) settings(request, none) (settingsReply, error) {
	now := s.Agent.Settings.Now()
	provider, _, _ := strings.Cut(now.Model, "/")
	reply := settingsReply{now.Model, provider, provider, "", now.Temperature, now.MaxTokens, s.Agent.Models.Window(now.Model), now.MaxSteps, now.ReasoningEffort, s.Agent.Tools.Policy.Workspace}
	if s.Agent.Models.Check(now.Model) == nil {
		reply.KeyMasked = "********"
	}
	return reply, nil
}

type changed struct {
	OK        bool   `json:"ok"`
	Path      string `json:"path,omitempty"`
	Model     string `json:"model,omitempty"`
	Persisted *bool  `json:"persisted,omitempty"`
}

func (s *server) patchSettings(_ request, in struct {
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}) (changed, error) {
	value := string(in.Value)
	if in.Path == "" || value == "" || value == "null" {
		return changed{}, badRequest("give a path and a value")
	}
	_ = json.Unmarshal(in.Value, &value) // anything but a string stays as it was written
	// The names that GET gives work too.
	provider, _, _ := strings.Cut(s.Agent.Settings.Now().Model, "/")
	key := strings.TrimPrefix(in.Path, "agents.defaults.")
	key = cmp.Or(map[string]string{"maxToolIterations": "maxSteps", "contextWindowTokens": "providers." + provider + ".contextWindow"}[key], key)
	if key == "model" {
		return changed{OK: true, Path: in.Path}, refused(s.Agent.SwitchModel(value, true))
	}
	return changed{OK: true, Path: in.Path}, refused(s.Agent.Settings.SetRemotely(key, value))
}

func (s *server) switchModel(_ request, in struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Persist  bool   `json:"persist,omitempty"`
}) (changed, error) {
	name := in.Provider + "/" + strings.TrimPrefix(in.Model, in.Provider+"/")
	return changed{OK: true, Model: name, Persisted: &in.Persist}, refused(s.Agent.SwitchModel(name, in.Persist))
}

type providerList struct {
	Providers []providerInfo `json:"providers"`
}

type providerInfo struct {
	Name   string   `json:"name"`
	Label  string   `json:"label"`
	Count  int      `json:"modelCount"`
	Models []string `json:"models"`
}

func (s *server) readyProviders(r request, in struct {
	Ask bool `json:"-" query:"ask"`
}) (providerList, error) {
	list := providerList{[]providerInfo{}}
	for _, offer := range s.Agent.Models.Offers(r.Context(), in.Ask) {
		info := providerInfo{offer.Name, offer.Label, len(offer.Models), []string{}}
		for _, model := range offer.Models {
			info.Models = append(info.Models, strings.TrimPrefix(model.Name, offer.Name+"/"))
		}
		if offer.Ready {
			list.Providers = append(list.Providers, info)
		}
	}
	return list, nil
}
