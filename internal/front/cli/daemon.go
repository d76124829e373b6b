package cli

import (
	"context"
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
	"example.com/weft/internal/secret"
)

func clientOf(home config.Home) daemon.Client {
	return daemon.Client{Home: home, Token: func() string {
		env, err := secret.Load(home)
		if err != nil {
			return ""
		}
		return env.Get(tokenName)
	}}
}

// daemonCommand makes a command that needs only the home, so that it works with broken settings too.
func (c *cli) daemonCommand(use, short string, work func(*cobra.Command, daemon.Client, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: c.inHome(func(cmd *cobra.Command, home config.Home, args []string) error {
		return work(cmd, clientOf(home), args)
	})}
}

func (c *cli) daemonCommands() []*cobra.Command {
	var own, follow bool
	var lines int
	var out memoryFlags
	start := c.daemonCommand("start", "Run the server in the background, and keep it running", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		if server, running := daemon.Server(d.Home).Holder(); running {
			return term.Print(fmt.Sprintf("Weft is already running on %s (process %d).", server.URL, server.PID))
		}
		return startDaemon(cmd.Context(), d, addressArgs(cmd), own)
	})
	restart := c.daemonCommand("restart", "Stop the server and start it again", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		// Settings that do not load must not take down a server that works.
		if err := c.with(Flags{}, func(app *App) error { return reviewBeforeRestart(cmd.Context(), app) }); err != nil {
			return err
		}
		return restartDaemon(cmd.Context(), d, addressArgs(cmd), own)
	})
	for _, cmd := range []*cobra.Command{start, restart} {
		addressFlags(cmd)
		cmd.Flags().BoolVar(&own, "self", false, "use Weft's own supervisor, not the system's service manager")
	}
	stop := c.daemonCommand("stop", "Let the running turns finish, and stop the server", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		if err := d.Stop(cmd.Context()); err != nil {
			return err
		}
		return term.Print("Weft is stopped.")
	})
	status := c.daemonCommand("status", "Say whether the server runs, and how its parts are", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		return showStatus(cmd.Context(), d, out)
	})
	status.Flags().BoolVar(&out.json, "json", false, "print JSON")
	refresh := c.daemonCommand("refresh", "Have the server reload its settings, secrets, skills and extensions, dropping no turn", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		var reply httpapi.Refreshed
		if err := d.Call(cmd.Context(), http.MethodPost, "/v1/refresh", nil, &reply); err != nil {
			return err
		}
		warn(reply.Warnings...)
		return term.Print("Refreshed.")
	})
	logs := c.daemonCommand("logs", "Show the server's log", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		return daemon.Tail(cmd.Context(), d.Home, max(lines, 0), follow, term.Print)
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new lines")
	logs.Flags().IntVarP(&lines, "lines", "n", 100, "start with the last `N`")
	supervise := c.daemonCommand("supervise", "", func(cmd *cobra.Command, d daemon.Client, args []string) error {
		return d.Supervise(cmd.Context(), args)
	})
	supervise.Hidden, supervise.Args = true, cobra.ArbitraryArgs
	return []*cobra.Command{start, stop, restart, status, logs, refresh, supervise}
}

// restartDaemon keeps the flags and the supervisor of a server that runs.
func restartDaemon(ctx context.Context, d daemon.Client, flags []string, own bool) error {
	if server, running := daemon.Server(d.Home).Holder(); running {
		flags, own = append(server.Args, flags...), own || !d.Managed()
	}
	if err := d.Stop(ctx); err != nil {
		return err
	}
	return startDaemon(ctx, d, flags, own)
}

func startDaemon(ctx context.Context, d daemon.Client, flags []string, own bool) error {
	by, err := d.Start(ctx, flags, own)
	if err != nil {
		return err
	}
	if env, err := secret.Load(d.Home); err == nil && (by == "systemd" || by == "launchd") {
		for _, entry := range os.Environ() {
			name, _, _ := strings.Cut(entry, "=")
			if name != "WEFT_HOME" && (strings.HasSuffix(name, "_API_KEY") || strings.HasPrefix(name, "WEFT_")) && !slices.Contains(env.Names(), name) {
				warn(fmt.Sprintf("%s does not see %s from this shell; save it with `weft secret set %[2]s`, then run `weft restart`", by, name))
			}
		}
	}
	server, _ := daemon.Server(d.Home).Holder()
	return term.Print(fmt.Sprintf("Weft is running on %s, under %s.", server.URL, by))
}

func showStatus(ctx context.Context, d daemon.Client, out memoryFlags) error {
	var status struct {
		Running bool   `json:"running"`
		URL     string `json:"url,omitempty"`
		*httpapi.Status
	}
	server, _ := daemon.Server(d.Home).Holder()
	if err := d.Call(ctx, http.MethodGet, "/v1/status", nil, &status); err != nil {
		if out.json {
			err = errors.Join(err, printJSON(status))
		}
		return err
	}
	status.Running, status.URL = true, server.URL
	lines := []string{fmt.Sprintf("Running  %s, process %d, up %s\nVersion  %s\nModel    %s\nTurns    %d running",
		server.URL, status.PID, status.Uptime, status.Version, status.Model, status.Status.Running)}
	for _, part := range status.Parts {
		lines = append(lines, fmt.Sprintf("%-8s %s: %s", part.Name, map[bool]string{true: "ok", false: "unhealthy"}[part.OK], part.Detail))
	}
	return out.print(status, strings.Join(lines, "\n"), "")
}
