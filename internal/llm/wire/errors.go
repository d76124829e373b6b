package wire

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/weft/internal/llm"
)

// marks finds the failures that a status does not tell apart, by what
// providers write in an error's message, type or code. The first match wins.
var marks = []struct {
	kind     error
	statuses []int // all, if empty
	phrases  []string
}{
	{llm.ErrSpend, nil, []string{"enforced_spend_limit_reached", "insufficient_quota", "billing_error", "credit balance is too low", "specified api usage limits", "specified workspace api usage limits"}},
	{llm.ErrBusy, []int{429}, []string{""}},
	{llm.ErrOverflow, nil, []string{"prompt is too long", "context_length_exceeded", "exceed_context_size_error", "maximum context length", "maximum prompt length", "exceed context limit", "exceeds the context window", "exceeds the available context", "greater than the context length", "exceeds the context length", "exceeds the maximum number of tokens", "exceeded model token limit", "reduce the length of the messages"}},
	{llm.ErrThinking, []int{0, 400}, []string{"`thinking` block", "`redacted_thinking` block", "signature in thinking block", "bound to a different conversation", "invalid_encrypted_content", "corrupted thought signature"}},
	{llm.ErrNoTools, nil, []string{"does not support tools", "tools param requires", "--enable-auto-tool-choice", "support tool use", "tools are not supported", "tools is not supported", "unsupported param: tools", "tool calling is not supported", "function calling is not"}},
	{llm.ErrRequest, nil, []string{"image input"}}, // llama.cpp says so with a 500, and OpenRouter with a 404
	{llm.ErrCut, nil, []string{"tool_use_failed"}}, // the model garbled a call, and may not the next time
	{llm.ErrNoModel, nil, []string{"model_not_found", "not a valid model"}},
	{llm.ErrAuth, []int{0, 400}, []string{"authentication_error", "invalid_api_key", "incorrect api key", "api key not valid"}},
	{llm.ErrRequest, []int{0}, []string{"invalid_request_error"}},
}

// kind classes a failure. The status is 0 for one that arrived inside a stream.
func kind(status int, body string) error {
	body = strings.ToLower(body)
	for _, mark := range marks {
		if (mark.statuses == nil || slices.Contains(mark.statuses, status)) &&
			slices.ContainsFunc(mark.phrases, func(phrase string) bool { return strings.Contains(body, phrase) }) {
			return mark.kind
		}
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return llm.ErrAuth
	case http.StatusPaymentRequired:
		return llm.ErrSpend
	case http.StatusNotFound:
		return llm.ErrNoModel
	case http.StatusRequestEntityTooLarge:
		return llm.ErrOverflow
	case 0, http.StatusRequestTimeout, http.StatusConflict:
		return llm.ErrBusy
	}
	if status >= http.StatusInternalServerError {
		return llm.ErrBusy
	}
	return llm.ErrRequest
}

// describe finds the sentence for people in an error body, and its numeric
// code if it has one. Providers nest it under "error", in an array, or not at all.
func describe(body []byte, depth int) (message string, code int) {
	var object struct {
		Error   json.RawMessage `json:"error"`
		Message string          `json:"message"`
		Code    int             `json:"code"`
	}
	var list []json.RawMessage
	_ = json.Unmarshal(body, &object) // fields of another type stay empty
	switch {
	case object.Message != "":
		return object.Message, object.Code
	case object.Error != nil && depth > 0:
		return describe(object.Error, depth-1)
	case json.Unmarshal(body, &list) == nil && len(list) > 0 && depth > 0:
		return describe(list[0], depth-1)
	case json.Unmarshal(body, &message) == nil:
		return message, 0
	}
	return string(body), object.Code
}

// Failure classes an error that arrived as an event, after a status of 200.
func Failure(data []byte) error {
	message, code := describe(data, 2)
	if code < 400 || code > 599 {
		code = 0
	}
	return &llm.Error{Kind: kind(code, string(data)), Detail: message}
}

func refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxError)) // the status says enough without it
	message, _ := describe(body, 2)
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		message = ""
	}
	message = cmp.Or(strings.TrimSpace(message), http.StatusText(resp.StatusCode))
	if to, err := resp.Location(); err == nil {
		message = "moved to " + to.Scheme + "://" + to.Host + to.Path
	}
	return &llm.Error{
		Kind:       kind(resp.StatusCode, string(body)),
		Detail:     fmt.Sprintf("HTTP %d: %s", resp.StatusCode, message),
		RetryAfter: retryAfter(resp.Header.Get("Retry-After")),
	}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// broken classes a failure to read a body.
func broken(err error) error {
	switch {
	case errors.Is(err, errTooLong):
		return &llm.Error{Kind: llm.ErrReply, Detail: err.Error()}
	case errors.Is(err, bufio.ErrTooLong):
		return &llm.Error{Kind: llm.ErrReply, Detail: fmt.Sprintf("one event is longer than %d MiB", maxEvent>>20)}
	}
	return &llm.Error{Kind: llm.ErrCut, Detail: err.Error()}
}

// Unfinished is the error for a stream that closed before its proper end.
func Unfinished() error {
	return &llm.Error{Kind: llm.ErrCut, Detail: "the stream closed before its end"}
}
