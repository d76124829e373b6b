package httpapi

import (
	"fmt"
	"net/http"
	"os"
	"runtime/metrics"
	"strings"
	"time"

	"example.com/weft/internal/event"
)

func (s *server) statusRoutes() []route {
	health := func(request, none) (healthReply, error) { return healthReply{"ok"}, nil }
	return []route{
		on("GET /health", "Say that the server is up; needs no token", health),
		on("GET /v1/status", "Show the version, the model, the uptime and the health of each part", s.status),
		on("GET /v1/help", "List the routes", s.help),
		on("GET /openapi.json", "Describe the routes", s.openAPI),
		on("GET /metrics", "Give Prometheus metrics", s.metrics),
		on("POST /v1/refresh", "Reload the settings and secrets", s.refresh),
		on("POST /v1/shutdown", "Finish the running turns and stop", s.shutdown).replying(http.StatusAccepted),
	}
}

type healthReply struct {
	Status string `json:"status"`
}

// Status is the reply of /v1/status.
type Status struct {
	Version       string `json:"version"`
	Model         string `json:"model"`
	Uptime        string `json:"uptime"`
	UptimeSeconds int    `json:"uptime_seconds"`
	PID           int    `json:"pid"`
	Running       int    `json:"running_turns"`
	Parts         []Part `json:"parts"`
}

func (s *server) status(request, none) (Status, error) {
	up := time.Since(s.started)
	return Status{
		s.Version, s.Agent.Settings.Now().Model, fmt.Sprintf("%dh %dm", int(up.Hours()), int(up.Minutes())%60), int(up.Seconds()),
		os.Getpid(), s.Agent.Load().Running, append([]Part{}, s.Health()...),
	}, nil
}

type helpReply struct {
	Endpoints []endpoint `json:"endpoints"`
}

type endpoint struct {
	Method      string `json:"method"`
	Path        string `json:"path"`
	Description string `json:"description"`
}

func (s *server) help(request, none) (help helpReply, _ error) {
	for _, r := range s.routes {
		method, path, _ := strings.Cut(r.pattern, " ")
		help.Endpoints = append(help.Endpoints, endpoint{method, path, r.summary})
	}
	return help, nil
}

// Refreshed is the reply of /v1/refresh.
type Refreshed struct {
	Warnings []string `json:"warnings"`
}

func (s *server) refresh(request, none) (Refreshed, error) {
	warnings, err := s.Refresh()
	return Refreshed{append([]string{}, warnings...)}, refused(err)
}

// shutdown has its caller name the process, so that no stray request stops the server.
func (s *server) shutdown(_ request, in struct {
	PID int `json:"pid"`
}) (healthReply, error) {
	if in.PID != os.Getpid() {
		return healthReply{}, badRequest("pid must be the one that /v1/status gives")
	}
	s.Shutdown()
	return healthReply{"stopping"}, nil
}

func (s *server) metrics(r request, _ none) (written, error) {
	r.w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	describe := func(name, kind, help string) {
		fmt.Fprintf(r.w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	gauge := func(name, help string, value uint64) {
		describe(name, "gauge", help)
		fmt.Fprintln(r.w, name, value)
	}
	load := s.Agent.Load()
	describe("weft_turns_total", "counter", "Turns by how they ended.")
	for _, status := range []event.Status{event.Answered, event.Failed, event.Stopped, event.Interrupted} {
		fmt.Fprintf(r.w, "weft_turns_total{status=%q} %d\n", status, load.Ended[status])
	}
	describe("weft_http_responses_total", "counter", "HTTP responses by class of status.")
	for _, class := range []int{2, 4, 5} {
		fmt.Fprintf(r.w, "weft_http_responses_total{class=\"%dxx\"} %d\n", class, s.replies[class].Load())
	}
	gauge("weft_turns_running", "Turns that run or wait.", uint64(load.Running))
	gauge("weft_approvals_pending", "Approvals that wait for the owner.", uint64(len(s.Agent.Questions())))
	gauge("process_start_time_seconds", "When the server started.", uint64(s.started.Unix()))
	samples := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	gauge("go_goroutines", "Goroutines.", samples[0].Value.Uint64())
	gauge("go_gc_heap_live_bytes", "Heap in use at the last collection.", samples[1].Value.Uint64())
	return written{}, nil
}
