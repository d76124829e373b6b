package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
	"example.com/weft/internal/disk"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool/mcp"
)

// pasted reads the servers in a file, an extension's folder, or the standard input.
func pasted(home config.Home, from string) (map[string]config.MCPServer, error) {
	dir, source := ".", io.Reader(os.Stdin)
	if from != "-" {
		for _, manifest := range strings.Fields("tars-extension.json gemini-extension.json .mcp.json mcp.json") {
			if _, err := os.Stat(filepath.Join(from, manifest)); err == nil {
				from = filepath.Join(from, manifest)
			}
		}
		file, err := os.Open(from)
		if err != nil {
			return nil, usage("%w; give a name and an address or a command, or a file with an mcpServers block", err)
		}
		defer file.Close()
		dir, source = filepath.Dir(from), file
	} else if canAsk() {
		fmt.Fprintln(os.Stderr, "Paste the mcpServers block, then press Ctrl-D.")
	}
	data, err := io.ReadAll(io.LimitReader(source, 2<<20))
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	servers, warnings, err := config.ParseServers(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	warn(warnings...)
	fill := strings.NewReplacer("${extensionPath}", dir, "${workspaceFolder}", dir, "${tarsHome}", string(home), "${/}", string(filepath.Separator)).Replace
	for name, entry := range servers {
		if strings.HasSuffix(from, "-extension.json") && entry.Command != "" {
			entry.Cwd = cmp.Or(entry.Cwd, dir)
		}
		if entry.Command, entry.Cwd = fill(entry.Command), fill(entry.Cwd); strings.HasPrefix(entry.Cwd, ".") {
			entry.Cwd = filepath.Join(dir, entry.Cwd)
		}
		for i, arg := range entry.Args {
			entry.Args[i] = fill(arg)
		}
		for key, value := range entry.Env {
			entry.Env[key] = fill(value)
		}
		// A pasted block cannot grant itself these.
		if entry.Trusted || len(entry.AutoApprove) > 0 {
			warn(name + ": trusted and autoApprove are not taken from a block; set them with `weft config set`")
		}
		entry.Enabled, entry.Disabled, entry.Trusted, entry.AutoApprove = false, false, false, nil
		servers[name] = entry
	}
	return servers, nil
}

func (f *extensionFlags) add(ctx context.Context, app *App, args []string) (err error) {
	var servers map[string]config.MCPServer
	switch {
	case len(args) == 1:
		if servers, err = pasted(app.Home, args[0]); err != nil {
			return err
		}
	case len(args) == 2 && strings.Contains(args[1], "://"):
		servers = map[string]config.MCPServer{args[0]: {URL: args[1]}}
	default:
		for i, arg := range args[1:] { // the server will not run in this folder
			if _, err := os.Stat(arg); err == nil && (strings.ContainsAny(arg, `./\`)) {
				args[i+1], _ = filepath.Abs(arg)
			}
		}
		servers = map[string]config.MCPServer{args[0]: {Command: args[1], Args: args[2:]}}
	}
	names := slices.Sorted(maps.Keys(servers))
	for _, name := range names {
		if _, err := entryOf(app, name); err == nil {
			return fmt.Errorf("there is a server named %s already; remove it first, with `weft extensions remove %[1]s`", name)
		}
		if entry := servers[name]; name == "" || (entry.Command == "") == (entry.URL == "") {
			return fmt.Errorf("the server %q needs a name, and either a command or a url", name)
		}
	}
	for _, name := range names {
		err = errors.Join(err, f.addOne(ctx, app, name, servers[name]))
	}
	return err
}

func (f *extensionFlags) addOne(ctx context.Context, app *App, name string, entry config.MCPServer) error {
	entry.Trusted, entry.Hosts = f.trusted, append(entry.Hosts, f.hosts...)
	if len(f.env) > 0 {
		entry.EnvAllowlist = append(entry.EnvAllowlist, f.env...)
	}
	for mode, paths := range map[string][]string{"read": f.read, "write": f.write} {
		for _, path := range paths {
			path, err := config.ExpandPath(path)
			if err != nil {
				return err
			}
			entry.Paths = with(entry.Paths, path, mode)
		}
	}
	for _, header := range f.headers {
		key, value, ok := strings.Cut(header, ":")
		if !ok {
			return usage("a header is written 'NAME: VALUE'")
		}
		entry.Headers = with(entry.Headers, strings.TrimSpace(key), strings.TrimSpace(value))
	}
	for variable, value := range mcp.TakeSecrets(name, &entry) {
		if err := secret.Set(app.Home, variable, value); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Its key is kept as the secret %s, not in config.json.\n", variable)
	}
	if err := setServer(ctx, app, name, "", entry); err != nil {
		return err
	}
	if f.yes || canAsk() {
		return f.enable(ctx, app, []string{name})
	}
	return term.Print(fmt.Sprintf("Added %s. It does not run until `weft extensions enable %[1]s`.", name))
}

func with(to map[string]string, key, value string) map[string]string {
	if to = maps.Clone(to); to == nil {
		to = map[string]string{}
	}
	to[key] = value
	return to
}

// guide settles a local server's variables, paths and hosts. Without a
// terminal it takes the narrowest that can work if told to, and otherwise nothing.
func (f *extensionFlags) guide(ctx context.Context, app *App, name string, entry config.MCPServer) (err error) {
	if entry.Command == "" {
		return nil
	}
	asking := canAsk() && !f.yes
	if !asking && !f.yes {
		warn(fmt.Sprintf("%s gets only what its entry declares; run this at a terminal or with --yes to settle that, and to accept its tools", name))
		return nil
	}
	fmt.Fprintln(os.Stderr, text.Visible(app.Secrets.Redact(name+" runs: "+strings.Join(append([]string{entry.Command}, entry.Args...), " "))))
	if entry.EnvAllowlist == nil {
		if entry.EnvAllowlist = []string{}; asking {
			if entry.EnvAllowlist, _, err = askVariables(ctx, app, name, false); err != nil {
				return err
			}
		}
		err = setServer(ctx, app, name, "envAllowlist", entry.EnvAllowlist)
	}
	if err == nil && !entry.Trusted {
		entry, err = settleReach(ctx, app, name, entry, asking)
	}
	if err != nil {
		return err
	}
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(entry.Paths)) {
		paths = append(paths, path+" ("+entry.Paths[path]+")")
	}
	summary := []string{"Variables", cmp.Or(strings.Join(slices.Concat(slices.Sorted(maps.Keys(entry.Env)), entry.EnvAllowlist), ", "), "none"),
		"Paths", cmp.Or(strings.Join(paths, ", "), "none"), "Hosts", cmp.Or(strings.Join(entry.Hosts, ", "), "none")}
	if entry.Trusted {
		summary = append(summary[:2], "Trusted", "every file and host that you can reach")
	}
	fmt.Fprint(os.Stderr, text.Visible(facts("It gets:", summary...)))
	if yes, err := agreed(ctx, f.yes, "Start it?"); !yes {
		return cmp.Or(err, errors.New(name+" was not started"))
	}
	return nil
}

func settleReach(ctx context.Context, app *App, name string, entry config.MCPServer, asking bool) (_ config.MCPServer, err error) {
	needs := app.Extensions.Guess(name, entry)
	var declared []string
	for path := range entry.Paths {
		if path, err := config.ExpandPath(path); err == nil {
			declared = append(declared, path)
		}
	}
	for _, path := range slices.Concat(needs.Code, needs.Data) {
		if disk.WithinAny(path, declared) {
			continue
		}
		mode := "read"
		for first := asking && slices.Contains(needs.Data, path); first || !slices.Contains([]string{"read", "write", "no"}, mode); first = false {
			if mode, err = askLine(ctx, "May it use "+text.Visible(path)+"? (read, write or no)", "read"); err != nil {
				return entry, err
			}
		}
		if mode != "no" {
			entry.Paths = with(entry.Paths, path, mode)
		}
	}
	if entry.Hosts == nil {
		entry.Hosts = needs.Hosts
	}
	if asking {
		hosts, err := askLine(ctx, "Hosts that it may reach (* for every public one)", cmp.Or(strings.Join(entry.Hosts, " "), "none"))
		if err != nil {
			return entry, err
		}
		entry.Hosts = namesIn(hosts)
	}
	if entry.Paths != nil {
		err = setServer(ctx, app, name, "paths", entry.Paths)
	}
	if entry.Hosts != nil {
		err = cmp.Or(err, setServer(ctx, app, name, "hosts", entry.Hosts))
	}
	return entry, err
}

func namesIn(answer string) []string {
	return append([]string{}, slices.DeleteFunc(strings.Fields(strings.ReplaceAll(answer, ",", " ")), func(word string) bool { return word == "none" })...)
}

// scanned says which variables a server's source reads, by name alone.
func scanned(app *App, name string) (names []string, report string) {
	needs := app.Extensions.Guess(name, app.Settings.Now().MCPServers[name])
	if needs.Scanned == 0 {
		return []string{}, name + ": its source is not on this machine; its own documentation names the variables that it needs."
	}
	var shown []string
	for _, variable := range needs.Variables {
		shown = append(shown, variable+map[bool]string{true: " (set)", false: " (not set)"}[app.Secrets.Get(variable) != ""])
	}
	return append([]string{}, needs.Variables...), name + ": its source reads " + cmp.Or(strings.Join(shown, ", "), "no variables") + "."
}

func askVariables(ctx context.Context, app *App, name string, mayDisable bool) (names []string, disable bool, err error) {
	found, report := scanned(app, name)
	fmt.Fprintln(os.Stderr, text.Visible(report))
	choices := "names, all of those, or none"
	if mayDisable {
		choices = "names, all of those, none, disable or cancel"
	}
	for {
		answer, err := askLine(ctx, "Which variables may it have? ("+choices+")", "none")
		switch {
		case err != nil || answer == "cancel":
			return nil, false, cmp.Or(err, errors.New("cancelled"))
		case answer == "all" || answer == "all of those":
			return found, false, nil
		case answer == "disable" && mayDisable:
			return []string{}, true, nil
		case !strings.Contains(answer, "="):
			return namesIn(answer), false, nil
		}
		fmt.Fprintln(os.Stderr, "Give names only. Values are saved with `weft secret set NAME`.")
	}
}

// undecided lists the servers that have no environment policy.
func undecided(app *App, enabledOnly bool) (names []string) {
	for _, s := range app.Extensions.List() {
		if (s.Enabled || !enabledOnly) && slices.ContainsFunc(s.Findings, func(f mcp.Finding) bool { return f.Code == mcp.NoPolicy }) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (f *extensionFlags) migrate(ctx context.Context, app *App, names []string) error {
	if strings.Contains(strings.Join(f.allow, ""), "=") {
		return usage("--allow takes names only; values are saved with `weft secret set NAME`")
	}
	if len(names) == 0 {
		if names = undecided(app, false); len(names) == 0 {
			return term.Print("Every server has an environment policy.")
		}
	}
	var left error
	for _, name := range names {
		if _, err := entryOf(app, name); err != nil {
			return err
		}
		allowed, report := scanned(app, name)
		disable := f.disable
		var err error
		switch {
		case f.accept:
		case f.none || f.disable || len(f.allow) > 0:
			allowed = append([]string{}, f.allow...)
		case canAsk():
			allowed, disable, err = askVariables(ctx, app, name, true)
		default:
			left = cmp.Or(term.Print(report), errors.New("nothing was changed; choose with --allow NAME, --accept, --none or --disable"))
			continue
		}
		if err == nil && disable {
			err = setServer(ctx, app, name, "enabled", false)
		}
		if err == nil {
			err = setServer(ctx, app, name, "envAllowlist", allowed)
		}
		if err == nil {
			err = term.Print(name + " gets " + cmp.Or(strings.Join(allowed, ", "), "none of your variables") + map[bool]string{true: ", and is disabled.", false: "."}[disable])
		}
		if err != nil {
			return err
		}
	}
	return left
}

// reviewBeforeRestart has the owner decide for the enabled servers that have no
// policy. With nobody to ask it chooses nothing, and they get no variables.
func reviewBeforeRestart(ctx context.Context, app *App) error {
	names := undecided(app, true)
	if len(names) > 0 && canAsk() {
		return (&extensionFlags{}).migrate(ctx, app, names)
	}
	for _, name := range names {
		warn(fmt.Sprintf("%s has no environment policy, so it gets none of your variables; run `weft extensions migrate %[1]s`", name))
	}
	return nil
}
