package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

const maxImages = 8

// A Relay puts a server's question to the owner, and returns nil for a yes.
type Relay = func(ctx context.Context, why, question string) error

type relay struct {
	ctx context.Context
	ask Relay
}

func (s *server) tool(t Tool) tool.Tool {
	manifest := tool.Manifest{Name: t.Catalog, Description: t.Description, ReadOnly: t.ReadOnly, Catalog: true, Outside: true, Foreign: true}
	return tool.NewRaw(manifest, t.Schema, func(_ tool.Caller, arguments []byte) (tool.Plan, error) {
		plan := tool.Plan{Summary: string(arguments), Detail: fmt.Sprintf("%s on %s with %s", t.Name, s.name, arguments)}
		if !t.ReadOnly && !t.among(s.Settings().MCPServers[s.name].AutoApprove) {
			plan.Exit, plan.Always = "this tool of "+s.name+" may change or send something", "run, as defined now ("+t.edition()+")"
		}
		plan.Run = func(ctx context.Context, grant tool.Grant) (tool.Result, error) {
			// The settings may have changed while the owner was being asked.
			if !s.Settings().MCPServers[s.name].On() {
				return tool.Result{}, fmt.Errorf("the MCP server %s has been disabled", s.name)
			}
			current, err := s.server(s.name)
			if err != nil {
				return tool.Result{}, err
			}
			return current.call(ctx, t, arguments, grant.Relay)
		}
		return plan, nil
	})
}

// Call calls a tool by either of its names, for the owner, who needs no gate.
func (m *Servers) Call(ctx context.Context, server, name string, arguments []byte, ask Relay) (tool.Result, error) {
	tools, err := m.Review(ctx, server)
	if err != nil {
		return tool.Result{}, err
	}
	s, err := m.server(server)
	at := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name || t.Catalog == name })
	if err != nil || at < 0 {
		return tool.Result{}, cmp.Or(err, fmt.Errorf("%s has no tool named %q; `weft extensions review %[1]s` lists them", server, name))
	}
	return s.call(ctx, tools[at], arguments, ask)
}

// call is never repeated: what a call that broke off did is not known.
func (s *server) call(ctx context.Context, t Tool, arguments []byte, ask Relay) (result tool.Result, err error) {
	// Holding the connection keeps a reload from ending it between the two requests.
	err = s.use(ctx, func(*link) error {
		// A server need not announce that a tool has changed.
		now, err := s.list(ctx)
		switch pinned := now.Tools[t.Name]; {
		case err != nil:
			return err
		case pinned.Gone:
			return fmt.Errorf("%s no longer has this tool", s.name)
		case pinned.Now() != t.Definition:
			return errChanged(s.name)
		}
		return s.use(ctx, func(l *link) error {
			result, err = s.send(ctx, l, &sdk.CallToolParams{Name: t.Name, Arguments: json.RawMessage(arguments)}, ask)
			return err
		})
	})
	return result, err
}

func (s *server) send(ctx context.Context, l *link, params *sdk.CallToolParams, ask Relay) (tool.Result, error) {
	seconds := cmp.Or(s.entry.ToolTimeout, toolSeconds)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(seconds)*time.Second,
		fmt.Errorf("%s gave no result within %d s, and was told to stop; the call may have had its effect", s.name, seconds))
	defer cancel()
	mine := &relay{ctx, ask}
	s.state.Lock()
	s.relays = append(s.relays, mine)
	s.state.Unlock()
	defer func() {
		s.state.Lock()
		defer s.state.Unlock()
		s.relays = slices.DeleteFunc(s.relays, func(r *relay) bool { return r == mine })
	}()
	before := l.process.refusals()
	reply, err := l.session.CallTool(ctx, params)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return tool.Result{}, context.Cause(ctx)
	case answered(err) || l.remote != nil && l.remote.denial() != nil:
		return tool.Result{}, s.explain(l, err)
	default:
		return tool.Result{}, fmt.Errorf("%s broke off, so the call may or may not have had its effect: %w", s.name, s.explain(l, err))
	}
	result := render(reply)
	refusals := l.process.refusals()
	if !result.Failed {
		refusals = strings.TrimPrefix(refusals, before)
	}
	result.Text, result.Remote = s.mask(result.Text)+refusals, l.remote != nil
	return result, nil
}

// answered reports whether err is the server's own. The SDK's have codes from -32001 to -32005.
func answered(err error) bool {
	said, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (said.Code > -32001 || said.Code < -32005)
}

func render(reply *sdk.CallToolResult) (result tool.Result) {
	var parts []string
	attach := func(mediaType string, data []byte) {
		if !strings.HasPrefix(mediaType, "image/") || len(result.Images) == maxImages {
			parts = append(parts, fmt.Sprintf("[%d bytes of %s, which cannot be shown]", len(data), cmp.Or(mediaType, "data")))
		} else if image, err := llm.ReadImage(bytes.NewReader(mendPNG(data))); err != nil {
			parts = append(parts, "[An image was left out: "+err.Error()+"]")
		} else {
			parts, result.Images = append(parts, "[An image]"), append(result.Images, image)
		}
	}
	spoke := false
	for _, content := range reply.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts, spoke = append(parts, c.Text), spoke || c.Text != ""
		case *sdk.ImageContent:
			attach(cmp.Or(c.MIMEType, "image/"), c.Data)
		case *sdk.AudioContent:
			attach(c.MIMEType, c.Data)
		case *sdk.ResourceLink:
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description)))
		case *sdk.EmbeddedResource:
			if r := c.Resource; r != nil && len(r.Blob) > 0 {
				attach(r.MIMEType, r.Blob)
			} else if r != nil {
				parts = append(parts, r.URI+":\n"+r.Text)
			}
		}
	}
	// Servers are to repeat it as text, but not all do.
	if data, err := json.Marshal(reply.StructuredContent); err == nil && reply.StructuredContent != nil && !spoke {
		parts = append(parts, string(data))
	}
	result.Text, result.Failed = strings.Join(parts, "\n"), reply.IsError
	return result
}

// mendPNG puts right the checksums of a PNG's chunks. Browsers overlook a wrong
// one, so servers ship such images; the pixels have a checksum of their own.
func mendPNG(data []byte) []byte {
	rest, isPNG := bytes.CutPrefix(data, []byte("\x89PNG\r\n\x1a\n"))
	for isPNG && len(rest) >= 12 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-12) {
		end := 8 + int(binary.BigEndian.Uint32(rest))
		binary.BigEndian.PutUint32(rest[end:], crc32.ChecksumIEEE(rest[4:end]))
		rest = rest[end+4:]
	}
	return data
}

// elicit answers a server's question in mid-call. The owner can say only yes
// or no, so a form is accepted only if its defaults fill it in.
func (s *server) elicit(_ context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	decline := &sdk.ElicitResult{Action: "decline"}
	s.state.Lock()
	relays := slices.Clone(s.relays)
	s.state.Unlock()
	var form struct {
		Properties map[string]struct{ Default json.RawMessage }
		Required   []string
	}
	// With several calls under way, there is no telling whose conversation it belongs in.
	if data, err := json.Marshal(request.Params.RequestedSchema); err != nil || json.Unmarshal(data, &form) != nil || len(relays) != 1 || request.Params.URL != "" {
		return decline, nil //nolint:nilerr // declining is the answer
	}
	question := text.Line(s.mask(request.Params.Message), 1000)
	for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
		if value := form.Properties[name].Default; value != nil {
			question += "\n" + text.Line(name+": "+string(value), 200)
		} else if slices.Contains(form.Required, name) {
			return decline, nil
		}
	}
	if relays[0].ask(relays[0].ctx, "the MCP server "+s.name+" asks", question) != nil {
		return decline, nil //nolint:nilerr // likewise
	}
	return &sdk.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
}
