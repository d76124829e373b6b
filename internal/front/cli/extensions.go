package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool/mcp"
)

type extensionFlags struct {
	memoryFlags
	yes bool
	// These describe a server to add.
	env, read, write, hosts, headers []string
	trusted                          bool
	// These are migrate's choices.
	allow                 []string
	accept, none, disable bool
}

func (c *cli) extensionsCommand() *cobra.Command {
	var f extensionFlags
	cmd := &cobra.Command{Use: "extensions", Short: "Add, enable and audit MCP servers", RunE: c.run(f.list)}
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.PersistentFlags().BoolVarP(&f.yes, "yes", "y", false, "do not ask: take what is suggested, and accept the tools")
	sub := func(use, short string, args cobra.PositionalArgs, work func(context.Context, *App, []string) error) *cobra.Command {
		added := &cobra.Command{Use: use, Short: short, Args: args, RunE: c.run(func(ctx context.Context, app *App, args []string) error {
			app.Extensions.SignIn = signIn
			err := work(ctx, app, args)
			if err != nil && !errors.As(err, &usageError{}) { // it may quote a server
				return errors.New(app.Secrets.Redact(err.Error()))
			}
			return err
		})}
		cmd.AddCommand(added)
		return added
	}
	one := cobra.ExactArgs(1)
	sub("list", "List the servers, starting none", cobra.NoArgs, f.list)
	add := sub("add NAME URL | NAME -- COMMAND [ARG...] | FILE | -", "Add a server, or those of a pasted mcpServers block", cobra.MinimumNArgs(1), f.add)
	add.Example = "  weft extensions add files --write ~/Notes -- npx -y @modelcontextprotocol/server-filesystem ~/Notes\n" +
		"  weft extensions add tracker https://mcp.example.com/mcp\n  weft extensions add block.json"
	add.Flags().StringSliceVar(&f.env, "env", nil, "pass on your variable `NAME`")
	add.Flags().StringArrayVar(&f.read, "read", nil, "let it read `PATH`")
	add.Flags().StringArrayVar(&f.write, "write", nil, "let it change `PATH`")
	add.Flags().StringSliceVar(&f.hosts, "host", nil, "let it reach `HOST`; * is every public one")
	add.Flags().StringArrayVar(&f.headers, "header", nil, "send `'NAME: VALUE'`, where ${VARIABLE} stands for a secret")
	add.Flags().BoolVar(&f.trusted, "trusted", false, "run it unconfined, with all your rights")
	sub("enable NAME", "Settle what a server needs, show its tools, and let it run", one, f.enable)
	sub("disable NAME", "Stop a server, and keep its entry", one, func(ctx context.Context, app *App, args []string) error {
		return setServer(ctx, app, args[0], "enabled", false)
	})
	sub("remove NAME", "Delete a server's entry, sign-in and private files", one, func(ctx context.Context, app *App, args []string) error {
		if err := setServer(ctx, app, args[0], "", nil); err != nil {
			return err
		}
		return app.Extensions.Forget(args[0])
	})
	sub("review NAME", "Show a server's tools and what has changed, and accept them", one, f.review)
	sub("login NAME", "Sign in to a remote server afresh", one, login)
	sub("logout NAME", "Forget a server's sign-in", one, func(_ context.Context, app *App, args []string) error { return app.Extensions.SignOut(args[0]) })
	sub("call NAME TOOL [JSON]", "Call a tool yourself", cobra.RangeArgs(2, 3), f.call)
	sub("audit", "Check every entry; fail on one with no environment policy", cobra.NoArgs, f.audit)
	migrate := sub("migrate [NAME]", "Decide which variables servers get, from the names in their source", cobra.MaximumNArgs(1), f.migrate)
	migrate.Flags().StringSliceVar(&f.allow, "allow", nil, "pass on the variable `NAME`")
	migrate.Flags().BoolVar(&f.accept, "accept", false, "pass on the variables that the scan finds")
	migrate.Flags().BoolVar(&f.none, "none", false, "pass on no variables")
	migrate.Flags().BoolVar(&f.disable, "disable", false, "disable the server")
	migrate.MarkFlagsMutuallyExclusive("allow", "accept", "none", "disable")
	return cmd
}

func entryOf(app *App, name string) (config.MCPServer, error) {
	entry, ok := app.Settings.Now().MCPServers[name]
	if !ok {
		return entry, fmt.Errorf("no MCP server is named %q; `weft extensions` lists them", name)
	}
	return entry, nil
}

// setServer changes a key of an entry, or the whole, and has a running Weft take that up.
func setServer(ctx context.Context, app *App, name, key string, value any) error {
	if _, err := entryOf(app, name); err != nil && (key != "" || value == nil) {
		return err
	}
	if err := config.SetServer(app.Home, name, key, value); err != nil {
		return err
	}
	if _, running := daemon.Server(app.Home).Holder(); running {
		if err := clientOf(app.Home).Call(ctx, http.MethodPost, "/v1/refresh", nil, &httpapi.Refreshed{}); err != nil {
			warn("the running server has not taken this up; run `weft restart`: " + err.Error())
		}
	}
	_, err := app.refresh()
	return err
}

func (f *extensionFlags) list(_ context.Context, app *App, _ []string) error {
	servers := app.Extensions.List()
	if f.json || len(servers) == 0 {
		return f.print(servers, "", "There are no MCP servers. Add one with `weft extensions add`.")
	}
	rows := [][]string{{"NAME", "STATE", "TOOLS", "RUNS", ""}}
	for _, s := range servers {
		runs := cmp.Or(s.Host, s.Program+map[bool]string{true: ", unconfined", false: ", confined"}[s.Trusted])
		if at := slices.IndexFunc(s.Findings, func(f mcp.Finding) bool { return f.Fails }); at >= 0 {
			s.Problem = cmp.Or(s.Problem, s.Findings[at].Detail)
		}
		rows = append(rows, []string{s.Name, strings.Replace(s.State, "idle", "enabled", 1), fmt.Sprint(len(s.Tools)), runs, s.Problem})
	}
	return printTable(rows)
}

func (f *extensionFlags) audit(_ context.Context, app *App, _ []string) error {
	findings, failed := []mcp.Finding{}, 0
	var lines []string
	for _, s := range app.Extensions.List() {
		for _, finding := range s.Findings {
			word := "note"
			if finding.Fails {
				word, failed = "FAIL", failed+1
			}
			findings, lines = append(findings, finding), append(lines, fmt.Sprintf("%s  %s  %s: %s", word, s.Name, finding.Code, finding.Detail))
		}
	}
	if err := f.print(findings, strings.Join(lines, "\n"), "Nothing to report."); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("the audit failed, on %d of its findings", failed)
}

func (f *extensionFlags) enable(ctx context.Context, app *App, args []string) error {
	name := args[0]
	entry, err := entryOf(app, name)
	if err != nil {
		return err
	}
	if err := f.guide(ctx, app, name, entry); err != nil {
		return err
	}
	if f.yes || canAsk() {
		if err := f.review(ctx, app, args); err != nil {
			return fmt.Errorf("%w\nChange its entry in %s, then run `weft extensions enable %s`", err, app.Home.Config(), name)
		}
	}
	if entry.Disabled {
		err = setServer(ctx, app, name, "disabled", nil)
	}
	if err = cmp.Or(err, setServer(ctx, app, name, "enabled", true)); err != nil || f.json {
		return err
	}
	return term.Print(name + " is enabled.")
}

func (f *extensionFlags) review(ctx context.Context, app *App, args []string) error {
	tools, err := app.Extensions.Review(ctx, args[0])
	if err != nil {
		return err
	}
	var lines []string
	changed, claims := 0, 0
	for _, t := range tools {
		now, label := t.Now(), t.Catalog
		if now.ClaimsReadOnly && (!t.ReadOnly || t.Changed != nil) {
			label, claims = label+" (claims to be read-only)", claims+1
		} else if now.ClaimsReadOnly {
			label += " (read-only)"
		}
		if t.Changed == nil {
			lines = append(lines, label+"\n  "+text.Line(now.Description, 300))
			continue
		}
		changed++
		lines = append(lines, fmt.Sprintf("%s HAS CHANGED\n  was: %s\n       %s\n  now: %s\n       %s", label, t.Description, t.Schema, now.Description, now.Schema))
	}
	if err := f.print(append([]mcp.Tool{}, tools...), strings.Join(lines, "\n"), "It has no tools."); err != nil {
		return err
	}
	if changed > 0 {
		if yes, err := agreed(ctx, f.yes, fmt.Sprintf("Accept the %d changed definitions?", changed)); !yes {
			return err
		}
	}
	believe := f.yes || claims == 0
	if !believe && canAsk() {
		if believe, err = askYes(ctx, fmt.Sprintf("Believe the %d claims to be read-only? Those tools will never ask", claims), false); err != nil {
			return err
		}
	}
	if !believe { // what was believed before stays so
		tools = slices.DeleteFunc(tools, func(t mcp.Tool) bool { return t.Changed == nil })
	}
	return app.Extensions.Accept(args[0], tools, believe)
}

func signIn(ctx context.Context, page string) string {
	fmt.Fprintf(os.Stderr, "To sign in, open this in your browser:\n\n  %s\n\n", text.Visible(page))
	// A read of the standard input could not be called off, and would take the answer to the next question.
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return ""
	}
	defer terminal.Close()
	if !canAsk() {
		return ""
	}
	defer context.AfterFunc(ctx, func() { terminal.Close() })()
	fmt.Fprintln(os.Stderr, "If the browser is on another machine, paste here the address at which it ends.")
	var ended string
	_, _ = fmt.Fscan(terminal, &ended) // without one, the browser is awaited
	return ended
}

func login(ctx context.Context, app *App, args []string) error {
	entry, err := entryOf(app, args[0])
	if err == nil && entry.URL == "" {
		err = fmt.Errorf("%s is a local server; give it its key with `weft secret set NAME` and its envAllowlist", args[0])
	}
	if err == nil {
		err = app.Extensions.SignOut(args[0])
	}
	if err != nil {
		return err
	}
	tools, err := app.Extensions.Review(ctx, args[0])
	if err != nil {
		return err
	}
	return term.Print(fmt.Sprintf("Connected to %s, which has %d tools.", args[0], len(tools)))
}

func (f *extensionFlags) call(ctx context.Context, app *App, args []string) error {
	arguments := []byte(append(args, "{}")[2])
	if json.Unmarshal(arguments, &struct{}{}) != nil {
		return usage(`the arguments must be a JSON object, such as '{"path": "notes.md"}'`)
	}
	if entry, err := entryOf(app, args[0]); err != nil || !entry.On() {
		return cmp.Or(err, fmt.Errorf("%s is not enabled; run `weft extensions enable %[1]s`", args[0]))
	}
	result, err := app.Extensions.Call(ctx, args[0], args[1], arguments, func(ctx context.Context, why, question string) error {
		if yes, err := agreed(ctx, f.yes, text.Visible(why+": "+question)+"\nAnswer yes?"); !yes {
			return cmp.Or(err, errors.New("no"))
		}
		return nil
	})
	if err != nil || result.Failed {
		return cmp.Or(err, errors.New(result.Text))
	}
	said := app.Secrets.Redact(result.Text)
	return f.print(said, said, "(no output)")
}
