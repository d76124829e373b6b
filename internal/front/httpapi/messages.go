package httpapi

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/tool"
)

// A chatRequest is OpenAI's, with a few fields of Weft's own.
type chatRequest struct {
	Messages []chatMessage `json:"messages"`
	Model    string        `json:"model,omitempty"`
	Stream   bool          `json:"stream,omitempty"`
	Options  struct {
		Usage bool `json:"include_usage,omitempty"`
	} `json:"stream_options,omitzero"`
	Temperature *float64 `json:"temperature,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
	MaxOutput   int      `json:"max_completion_tokens,omitempty"`
	N           int      `json:"n,omitempty"`
	Tools       []struct {
		Function struct {
			Name        string          `json:"name"`
			Description string          `json:"description,omitempty"`
			Parameters  json.RawMessage `json:"parameters,omitempty"`
		} `json:"function"`
	} `json:"tools,omitempty"`
	Format struct {
		Type   string          `json:"type,omitempty"`
		Schema json.RawMessage `json:"json_schema,omitempty"`
	} `json:"response_format,omitzero"`

	SessionID  string `json:"session_id,omitempty"`
	Space      string `json:"space,omitempty"`
	ToolEvents bool   `json:"tool_events,omitempty"`
}

type chatMessage struct {
	Role    string     `json:"role"`
	Content content    `json:"content,omitempty"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// Content is a string, or a list of parts.
type content []part

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) read() (text string, images []llm.Image, err error) {
	var texts []string
	for _, p := range c {
		switch p.Type {
		case "text":
			texts = append(texts, p.Text)
		case "image_url":
			image, err := readImage(p.Image.URL)
			if err != nil {
				return "", nil, err
			}
			images = append(images, image)
		default:
			return "", nil, fmt.Errorf("content of type %q is not taken; send text or image_url", p.Type)
		}
	}
	return strings.Join(texts, "\n"), images, nil
}

func readImage(address string) (llm.Image, error) {
	_, data, inline := strings.Cut(address, ";base64,")
	if !inline || !strings.HasPrefix(address, "data:") {
		return llm.Image{}, errors.New("send an image as a data: URL in base64; Weft fetches no address for a client")
	}
	return llm.ReadImage(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
}

// read applies the request to a session, and returns its messages but for the system's.
func (c chatRequest) read(session *agent.Session) (messages []llm.Message, err error) {
	session.Tuning = llm.Tuning{Temperature: c.Temperature, MaxTokens: cmp.Or(c.MaxOutput, c.MaxTokens)}
	switch {
	case c.N > 1:
		return nil, errors.New("n can only be 1")
	case c.Temperature != nil && (*c.Temperature < 0 || *c.Temperature > 2) || session.Tuning.MaxTokens < 0 || session.Tuning.MaxTokens > 1e6:
		return nil, errors.New("temperature is from 0 to 2, and max_tokens from 1 to 1000000")
	}
	for _, t := range c.Tools {
		spec := llm.ToolSpec{Name: t.Function.Name, Description: t.Function.Description, Schema: t.Function.Parameters}
		if len(spec.Schema) == 0 || string(spec.Schema) == "null" {
			spec.Schema = json.RawMessage(`{"type":"object"}`)
		}
		if !tool.ValidName(spec.Name) || spec.Schema[0] != '{' || slices.ContainsFunc(session.Tools, func(other llm.ToolSpec) bool { return other.Name == spec.Name }) {
			return nil, fmt.Errorf("tool %q needs a name of its own, of up to 64 letters, digits, _ and -, and an object as its parameters", spec.Name)
		}
		session.Tools = append(session.Tools, spec)
	}
	var instructions []string
	for i, m := range c.Messages {
		message := llm.Message{Role: llm.Role(m.Role), CallID: m.CallID}
		if message.Text, message.Images, err = m.Content.read(); err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		switch m.Role {
		case "system", "developer":
			instructions = append(instructions, message.Text)
		case "user", "assistant", "tool":
			messages = append(messages, message)
		default:
			return nil, fmt.Errorf("messages[%d]: there is no role %q", i, m.Role)
		}
	}
	if strings.HasPrefix(c.Format.Type, "json") {
		instructions = append(instructions, "Give your final answer as one JSON object and nothing else. "+string(c.Format.Schema))
	}
	session.Instructions = strings.TrimSpace(strings.Join(instructions, "\n\n"))
	if len(messages) == 0 || messages[len(messages)-1].Role == llm.Assistant {
		return nil, errors.New("messages must end with one from the user, or with tool results")
	}
	return messages, nil
}

// sound returns a client's history as providers take it: nothing empty, and each call with its one result, in order.
func sound(messages []llm.Message) (valid []llm.Message) {
	for i, m := range messages {
		if m.Role == llm.Tool || strings.TrimSpace(m.Text) == "" && len(m.Calls)+len(m.Images) == 0 {
			continue
		}
		calls := m.Calls
		if m.Calls, m.CallID = nil, ""; m.Role == llm.Assistant {
			m.Images = nil
		} else {
			calls = nil
		}
		var results []llm.Message
		for n, call := range calls {
			result := llm.Message{Role: llm.Tool, CallID: fmt.Sprintf("call_%d_%d", i, n), Text: "(no result)"}
			for _, later := range messages[i+1:] {
				if later.Role != llm.Tool {
					break
				} else if later.CallID == call.ID && strings.TrimSpace(later.Text) != "" {
					result.Text = later.Text
				}
			}
			if call.ID = result.CallID; !tool.ValidName(call.Name) {
				call.Name = "tool"
			}
			m.Calls, results = append(m.Calls, call), append(results, result)
		}
		valid = append(append(valid, m), results...)
	}
	return valid
}
