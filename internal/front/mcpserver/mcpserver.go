// Package mcpserver offers Weft's memory to other agents, over the Model Context Protocol.
package mcpserver

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/tool"
)

// Options say which memory is offered.
type Options struct {
	Tools          *tool.Gate
	Space, Version string
}

func (o Options) server() (*mcp.Server, error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "weft", Version: o.Version}, nil)
	// Nothing tells what another agent has in view, so what it writes is marked.
	caller := tool.Caller{Conversation: "mcp", Space: o.Space, Marked: true, OutputLimit: 100_000}
	hooks := tool.Hooks{Start: func(event.ToolStart, bool) error { return nil }}
	for _, t := range o.Tools.Usable(caller) {
		if !strings.HasPrefix(t.Name, "memory_") || t.Catalog {
			continue
		}
		spec, err := t.Spec()
		if err != nil {
			return nil, err
		}
		described := &mcp.Tool{Name: spec.Name, Description: spec.Description, InputSchema: spec.Schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.ReadOnly}}
		server.AddTool(described, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result := o.Tools.Run(ctx, caller, llm.ToolCall{ID: "mcp", Name: t.Name, Arguments: string(request.Params.Arguments)}, hooks)
			for _, held := range result.Held {
				result.Text += " They can with: weft memory review --confirm " + held.ID
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.Failed}, nil
		})
	}
	return server, nil
}

// Stdio serves one client on standard input and output.
func Stdio(ctx context.Context, o Options) error {
	server, err := o.server()
	if err != nil {
		return err
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}

// Handler serves streamable HTTP. It relies on its caller to check the token and the Host.
func Handler(o Options) http.Handler {
	server := sync.OnceValues(o.server)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		made, _ := server() // with none, the request is refused
		return made
	}, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true})
}
