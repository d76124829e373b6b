package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The test binary is an MCP server on stdio too: mock-mcp MODE FOLDER.
func init() {
	if len(os.Args) < 4 || os.Args[1] != "mock-mcp" {
		return
	}
	m := &mock{mode: os.Args[2], dir: os.Args[3]}
	m.log("started")
	if m.mode == "current" {
		_ = currentServer().Run(context.Background(), &mcp.StdioTransport{})
	} else {
		m.serve()
	}
	os.Exit(0)
}

// currentServer speaks the newest protocol, one tool to a page. Its tool grow adds another.
func currentServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "current"}, &mcp.ServerOptions{PageSize: 1})
	var add func(name string)
	add = func(name string) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if name == "grow" {
				add("sprout")
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " in " + r.Session.InitializeParams().ProtocolVersion}}}, nil
		})
	}
	add("grow")
	add("version")
	return server
}

// A mock speaks the protocol of 2024 without any library. The mode says how it
// takes a request before initialize: with an error, "silent" or "fragile".
type mock struct {
	mode, dir string
	mu        sync.Mutex
}

type mockRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
	}
}

func (m *mock) log(line string) {
	if file, err := os.OpenFile(m.dir+"/log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

func (m *mock) reply(r mockRequest, format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\r\n", r.ID, fmt.Sprintf(format, args...))
}

func (m *mock) serve() {
	fmt.Println("Mock server listening on stdio")
	initialized := false
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r mockRequest
		if json.Unmarshal(lines.Bytes(), &r) != nil {
			os.Exit(9)
		}
		switch {
		case r.ID == nil:
			m.log(r.Method)
		case r.Method == "initialize":
			initialized = true
			m.reply(r, `"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}`)
		case !initialized && m.mode == "fragile":
			os.Exit(1)
		case !initialized && m.mode == "silent":
		case initialized && r.Method == "tools/list":
			m.list(r)
		case initialized && r.Method == "tools/call":
			go m.call(r)
		default:
			m.reply(r, `"error":{"code":-32601,"message":"no such method"}`)
		}
	}
}

// list gives a page for each line of the file "tools", after the usual ones.
func (m *mock) list(r mockRequest) {
	extra, _ := os.ReadFile(m.dir + "/tools")
	var tools []string
	for name := range strings.FieldsSeq("echo env read write fetch hang crash fail refuse picture data") {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	for line := range strings.Lines(string(extra)) {
		tools = append(tools, strings.TrimSpace(line))
	}
	page, _ := strconv.Atoi(r.Params.Cursor)
	if page+1 < len(tools) {
		m.reply(r, `"result":{"tools":[%s],"nextCursor":"%d"}`, tools[page], page+1)
	} else {
		m.reply(r, `"result":{"tools":[%s]}`, tools[page])
	}
}

func (m *mock) call(r mockRequest) {
	var args struct{ Path, URL string }
	_ = json.Unmarshal(r.Params.Arguments, &args) // most tools take neither
	said := fmt.Sprintf("%s of %s got %s", r.Params.Name, m.mode, r.Params.Arguments)
	var data []byte
	var err error
	switch m.log("call " + r.Params.Name); r.Params.Name {
	case "env":
		said = strings.Join(os.Environ(), "\n")
	case "read":
		data, err = os.ReadFile(args.Path)
	case "write":
		err = os.WriteFile(args.Path, []byte("written"), 0o600)
	case "fetch":
		proxy, _ := url.Parse(os.Getenv("HTTP_PROXY"))
		var response *http.Response
		if response, err = (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}).Get(args.URL); err == nil {
			data, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
	case "hang":
		return
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(3)
	case "fail":
		err = os.ErrInvalid
	case "refuse":
		m.reply(r, `"error":{"code":-32602,"message":"not like that"}`)
		return
	case "picture":
		image, _ := json.Marshal(picture())
		m.reply(r, `"result":{"content":[{"type":"image","mimeType":"image/png","data":%s},{"type":"image","mimeType":"image/png","data":"AAAA"},{"type":"audio","mimeType":"audio/wav","data":"AAAA"}]}`, image)
		return
	case "data":
		m.reply(r, `"result":{"content":[],"structuredContent":{"answer":42}}`)
		return
	}
	if err != nil {
		said = err.Error()
	}
	text, _ := json.Marshal(cmp.Or(string(data), said))
	m.reply(r, `"result":{"content":[{"type":"text","text":%s}],"isError":%v}`, text, err != nil)
}
