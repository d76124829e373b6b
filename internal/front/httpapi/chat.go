package httpapi

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

func (s *server) chatRoutes() []route {
	chat := on("POST /v1/chat/completions", "Answer a message, as OpenAI's route does", s.chat).large()
	chat.out = typeOf[completion]()
	return []route{chat, on("GET /v1/models", "List what a chat request's model may be", s.models)}
}

// A completion is a whole reply or a chunk of one.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
	Used    []string `json:"tools_used,omitempty"`
	// Weft carries what OpenAI's format has no place for.
	Weft *event.Event `json:"weft,omitempty"`
}

type choice struct {
	Index   int     `json:"index"`
	Message *said   `json:"message,omitempty"`
	Delta   *said   `json:"delta,omitempty"`
	Finish  *string `json:"finish_reason"`
}

type said struct {
	Role    string     `json:"role,omitempty"`
	Content string     `json:"content,omitempty"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func (s *server) chat(r request, c chatRequest) (written, error) {
	session, err := newSession(), error(nil)
	if c.SessionID != "" || c.Space != "" && c.Space != "owner" {
		session, err = s.named(c.SessionID, c.Space)
	}
	if err = cmp.Or(err, s.choose(&session, c.Model)); err != nil {
		return written{}, err
	}
	messages, err := c.read(&session)
	if err != nil {
		return written{}, refused(err)
	}
	release, err := s.admit(r)
	if err != nil {
		return written{}, err
	}
	defer release()
	x := &exchange{server: s, request: c, head: completion{ID: "chatcmpl-" + rand.Text(), Created: time.Now().Unix(), Model: cmp.Or(c.Model, config.DefaultAgent)}}
	if c.Stream {
		x.stream = newStream(r.w)
		defer x.stream.close()
	}
	outcome, err := s.answer(r, &session, messages, x.see)
	return written{}, x.finish(r.w, outcome, err)
}

// answer finds out what the messages ask for: a side question, a command, the rest of a turn, or a new one.
func (s *server) answer(r request, session *agent.Session, messages []llm.Message, see func(event.Event)) (agent.Outcome, error) {
	last := messages[len(messages)-1]
	earlier, input := messages[:len(messages)-1], event.Input{Text: last.Text, Images: last.Images}
	switch {
	case last.Role == llm.Tool:
		handover, results := returned(messages)
		if receipt, waiting := s.Agent.HandBack(handover, results); waiting {
			return s.follow(r, receipt, see)
		}
		// The turn that made the calls has gone, so a new one is told of them.
		if earlier, input = messages, (event.Input{Text: "(Go on from the tool results.)"}); session.Fixed {
			input.Quoted = strings.Join(results, "\n")
		}
	case strings.HasPrefix(last.Text, "### Task:"): // Open WebUI asks for titles, tags and follow-ups like this
		outcome, err := s.Agent.Aside(r.Context(), *session, sound(messages))
		return outcome, cmp.Or(err, failureOfTurn(outcome))
	case agent.IsCommand(last.Text):
		return s.command(r, session, last.Text)
	}
	send := func() (agent.Receipt, error) { return s.Agent.Resend(r.Context(), session, sound(earlier), input) }
	if session.Fixed {
		input.ID = text.Head(r.Header.Get("Idempotency-Key"), 200)
		send = func() (agent.Receipt, error) { return s.Agent.Send(r.Context(), session, input) }
	}
	receipt, err := send()
	if err != nil {
		return agent.Outcome{}, err
	}
	r.w.Header().Set("X-Weft-Conversation", receipt.Conversation)
	return s.follow(r, receipt, see)
}

// returned reads the tool messages at the end, whose IDs name their handover and their place in it.
func returned(messages []llm.Message) (handover string, results []string) {
	for _, m := range slices.Backward(messages) {
		if m.Role != llm.Tool {
			break
		}
		id, place, _ := strings.Cut(strings.TrimPrefix(m.CallID, "call_"), "_")
		at, err := strconv.ParseUint(place, 10, 10)
		if err != nil {
			at = uint64(len(results))
		}
		results = append(results, make([]string, max(int(at)+1-len(results), 0))...)
		handover, results[at] = id, cmp.Or(m.Text, "(no output)")
	}
	return handover, results
}

// An exchange is one request's response.
type exchange struct {
	*server
	request  chatRequest
	head     completion
	stream   *stream
	prose    agent.Prose
	used     []string
	followed bool
	// spoke says that the role has been sent.
	spoke bool
}

func (x *exchange) chunk(delta said, finish *string, extra *event.Event) {
	if !x.spoke {
		delta.Role, x.spoke = "assistant", true
	}
	chunk := x.head
	chunk.Object, chunk.Choices, chunk.Weft = "chat.completion.chunk", []choice{{Delta: &delta, Finish: finish}}, extra
	x.stream.send("", chunk)
}

func (x *exchange) see(e event.Event) {
	if start, ok := e.Body.(event.ToolStart); ok && !slices.Contains(x.used, start.Tool) {
		x.used = append(x.used, start.Tool)
	}
	if x.followed = true; x.stream == nil {
		return
	}
	if more := x.prose.Add(e.Body); more != "" {
		x.chunk(said{Content: more}, nil, nil)
	}
	type toolEvent struct {
		ID     string `json:"id"`
		Tool   string `json:"tool"`
		Label  string `json:"label,omitempty"`
		Status string `json:"status,omitempty"`
		Detail string `json:"detail,omitempty"`
	}
	switch body := e.Body.(type) {
	case event.Approval:
		x.chunk(said{}, nil, &e)
	case event.ToolStart:
		if x.chunk(said{}, nil, &e); x.request.ToolEvents {
			x.stream.send("event: tool_start\n", toolEvent{ID: body.CallID, Tool: body.Tool, Label: body.Tool + "(" + body.Summary + ")"})
		}
	case event.ToolResult:
		body.Text, body.Images = text.Head(body.Text, 1000), nil
		e.Body = body
		if x.chunk(said{}, nil, &e); x.request.ToolEvents {
			status := map[bool]string{false: "ok", true: "error"}[body.Failed]
			x.stream.send("event: tool_end\n", toolEvent{ID: body.CallID, Tool: body.Tool, Status: status, Detail: text.Line(body.Text, 200)})
		}
	}
}

func (x *exchange) finish(w http.ResponseWriter, outcome agent.Outcome, err error) error {
	if err != nil && (x.stream == nil || x.stream.abandon()) {
		return err
	}
	if x.stream != nil {
		x.replies[2].Add(1)
		defer x.stream.write("data: [DONE]\n\n")
	}
	if err != nil {
		f := x.failureOf(err)
		x.stream.send("event: error\n", struct {
			Message string `json:"message"`
			errorReply
		}{f.Message, errorReply{f}})
		return nil
	}
	message, finish := said{Role: "assistant", Content: outcome.Whole()}, "stop"
	if outcome.Cause == event.OutputLimit {
		finish = "length"
	}
	if outcome.Handover != nil {
		for i, call := range outcome.Handover.Calls {
			handed := toolCall{ID: fmt.Sprintf("call_%s_%d", outcome.Handover.ID, i), Type: "function"}
			if handed.Function.Name, handed.Function.Arguments = call.Name, cmp.Or(call.Arguments, "{}"); x.stream != nil {
				handed.Index = &i
			}
			message.Calls, finish = append(message.Calls, handed), "tool_calls"
		}
	}
	reply := x.head
	reply.Usage = &usage{Prompt: outcome.Usage.Input, Completion: outcome.Usage.Output, Total: outcome.Usage.Input + outcome.Usage.Output}
	reply.Usage.Details.Cached = outcome.Usage.CacheRead
	if x.stream == nil {
		reply.Object, reply.Used, reply.Choices = "chat.completion", x.used, []choice{{Message: &message, Finish: &finish}}
		x.reply(w, http.StatusOK, reply)
		return nil
	}
	if message.Role = ""; x.followed {
		message.Content = ""
	}
	if message.Content != "" || message.Calls != nil {
		x.chunk(message, nil, nil)
	}
	if x.chunk(said{}, &finish, nil); x.request.Options.Usage {
		reply.Object, reply.Choices = "chat.completion.chunk", []choice{}
		x.stream.send("", reply)
	}
	return nil
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func (s *server) models(request, none) (modelList, error) {
	settings, list := s.Agent.Settings.Now(), modelList{Object: "list"}
	for _, name := range append(settings.AgentNames(), settings.Model) {
		if name != "" {
			list.Data = append(list.Data, model{name, "model", 0, "weft"})
		}
	}
	return list, nil
}
