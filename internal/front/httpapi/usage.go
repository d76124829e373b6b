package httpapi

import (
	"errors"
	"fmt"
	"time"

	"example.com/weft/internal/event"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/store"
)

func (s *server) usageRoutes() []route {
	return []route{
		on("GET /v1/usage", "Show tokens and cost over the last days, by day, model and conversation", s.allUsage),
		on("GET /v1/usage/{id}", "Show one conversation's tokens and cost", s.sessionUsage),
	}
}

type usageReply struct {
	Key       string            `json:"session_key"`
	Usage     *usageTotal       `json:"usage"`
	Formatted string            `json:"formatted"`
	Report    store.UsageReport `json:"report"`
	// Today is the owner's date, and DayUSD its cap.
	Today  string  `json:"today"`
	DayUSD float64 `json:"dayUsd"`
}

type usageTotal struct {
	Prompt     int       `json:"promptTokens"`
	Completion int       `json:"completionTokens"`
	Total      int       `json:"totalTokens"`
	Cached     int       `json:"cachedTokens"`
	Cost       float64   `json:"costUsd"`
	CostKnown  bool      `json:"costKnown"`
	Calls      int       `json:"callCount"`
	LastModel  string    `json:"lastModel,omitempty"`
	Updated    time.Time `json:"lastUpdatedAt,omitzero"`
}

func (s *server) usageOf(from time.Time, conversation string) (usageReply, error) {
	report, err := s.Agent.Log.Usage(from, conversation)
	reply, t := usageReply{Key: conversation, Formatted: "No model calls yet.", Report: report}, report.Total
	reply.Today, reply.DayUSD = s.Agent.Models.Today().Format(time.DateOnly), s.Agent.Settings.Now().Budget.DayUSD
	if t.Calls > 0 {
		reply.Usage = &usageTotal{Prompt: t.Input, Completion: t.Output, Total: t.Input + t.Output, Cached: t.CacheRead, Cost: t.USD, CostKnown: t.AssumedUSD == 0, Calls: t.Calls}
		reply.Formatted = fmt.Sprintf("%d calls, %d tokens in (%d%% cached), %d out, %s", t.Calls, t.Input, t.CacheShare(), t.Output, infer.Cost(t))
	}
	return reply, err
}

func (s *server) allUsage(_ request, in struct {
	Days int `json:"-" query:"days"`
}) (usageReply, error) {
	if in.Days < 1 || in.Days > 36500 {
		in.Days = 30
	}
	return s.usageOf(s.Agent.Models.Today().AddDate(0, 0, 1-in.Days), "")
}

func (s *server) sessionUsage(r request, _ none) (usageReply, error) {
	stored, err := s.find(r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		stored.ID = origin + ":" + r.PathValue("id")
	} else if err != nil {
		return usageReply{}, err
	}
	reply, err := s.usageOf(time.Unix(0, 0).In(s.Agent.Settings.Now().Location()), stored.ID)
	if latest, missing := s.Agent.Log.Latest(stored.ID, event.Reply{}); missing == nil && reply.Usage != nil {
		reply.Usage.LastModel, reply.Usage.Updated = latest.Body.(event.Reply).Model, latest.Time.UTC()
	}
	return reply, err
}
