package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/front/mcpserver"
	"example.com/weft/internal/front/stdio"
	"example.com/weft/internal/front/web"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/store"
)

const tokenName = "WEFT_API_TOKEN"

func addressFlags(cmd *cobra.Command) *config.API {
	api := &config.API{}
	cmd.Flags().StringVar(&api.Host, "host", "", "listen on `ADDRESS` (default 127.0.0.1)")
	cmd.Flags().IntVar(&api.Port, "port", 0, "listen on `PORT` (default 8900); 0 takes any free one")
	return api
}

// addressArgs spells the address flags that were given, to pass them on.
func addressArgs(cmd *cobra.Command) (args []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name == "host" || flag.Name == "port" {
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return args
}

func (c *cli) serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the server in the foreground", Args: cobra.NoArgs}
	api := addressFlags(cmd)
	cmd.RunE = c.inHome(func(cmd *cobra.Command, home config.Home, _ []string) error {
		release, err := daemon.Server(home).Take()
		if err != nil {
			return err
		}
		defer release()
		if err := makeToken(home); err != nil {
			return err
		}
		return c.with(Flags{}, func(app *App) error {
			saved := app.Settings.Now().API
			if api.Host = cmp.Or(api.Host, saved.Host); !cmd.Flags().Changed("port") {
				api.Port = saved.Port
			}
			listener, err := net.Listen("tcp", net.JoinHostPort(api.Host, strconv.Itoa(api.Port)))
			if err != nil {
				return fmt.Errorf("%w; choose another address with --host and --port, or the settings api.host and api.port", err)
			}
			defer listener.Close()
			near := *listener.Addr().(*net.TCPAddr)
			if near.IP.IsUnspecified() {
				near.IP = net.IPv4(127, 0, 0, 1)
			}
			if err := daemon.Server(home).Publish(daemon.Record{URL: "http://" + near.String(), Args: addressArgs(cmd)}); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "Weft is listening on http://%s (the token is %s in %s)\n", listener.Addr(), tokenName, home.Env())
			return serve(cmd.Context(), app, listener)
		})
	})
	return cmd
}

func makeToken(home config.Home) error {
	env, err := secret.Load(home)
	if err != nil || env.Get(tokenName) != "" {
		return err
	}
	return secret.Set(home, tokenName, "weft-"+rand.Text())
}

func serve(ctx context.Context, app *App, listener net.Listener) error {
	log, file := daemon.Log(app.Home, app.Secrets.Redact)
	defer file.Close()
	slog.SetDefault(slog.New(slog.NewMultiHandler(log, slog.Default().Handler())))
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()

	channels := app.channels()
	defer channels.Close()
	server := httpapi.New(httpapi.Options{
		Agent: app.Agent, Schedule: app.Schedule, Token: func() string { return app.Secrets.Get(tokenName) }, Version: version(), Shutdown: stop,
		Page:   web.Handler(app.Manual),
		Skills: app.Skills, Extensions: app.Extensions,
		MCP:     mcpserver.Handler(mcpserver.Options{Tools: app.Agent.Tools, Space: memory.Owner, Version: version()}),
		Refresh: func() ([]string, error) { defer channels.Apply(); return app.refresh() },
		Health:  func() []httpapi.Part { return channelHealth(channels) },
	})
	requests, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	server.BaseContext = func(net.Listener) context.Context { return requests }
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	background.Go(func() {
		slog.Info("started", "version", version(), "address", listener.Addr())
		if err := app.Agent.Resume(ctx); err != nil {
			slog.Error("a turn could not be resumed", "error", err)
		}
		channels.Start(ctx) // after Resume, which gives up on a turn that keeps crashing
		app.Agent.DistilWhenQuiet(ctx)
	})
	background.Go(func() { app.Schedule.Run(ctx) })
	background.Go(func() { app.Memory.KeepEmbedded(ctx, reporter()) })
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		slog.Info("stopping")
		return drain(app, server, hangUp)
	}
}

// drain takes no more requests, lets the turns finish, and only then ends the event streams.
func drain(app *App, server *http.Server, hangUp func()) error {
	turns, cancel := context.WithTimeout(context.Background(), daemon.Grace)
	defer cancel()
	replies, cancel := context.WithTimeout(context.Background(), daemon.Grace+5*time.Second)
	defer cancel()
	closed := make(chan error, 1)
	go func() { closed <- server.Shutdown(replies) }()
	app.Agent.Drain(turns)
	time.AfterFunc(200*time.Millisecond, hangUp)
	if err := <-closed; !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// refresh puts what is on disk in force. Running turns keep the settings that they began with.
func (app *App) refresh() ([]string, error) {
	if err := app.Secrets.Reload(); err != nil {
		return nil, err
	}
	warnings, err := app.Settings.Reload()
	if err == nil {
		app.Extensions.Refresh() // skills are read from disk at each use
		slog.Info("refreshed")
	}
	return warnings, err
}

func (c *cli) stdioCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stdio", Short: "Speak JSON lines with a desktop app", Args: cobra.NoArgs,
		RunE: c.run(func(ctx context.Context, app *App, _ []string) error {
			behind, stop := context.WithCancel(ctx)
			var background sync.WaitGroup
			defer background.Wait()
			defer stop()
			background.Go(func() { app.Agent.DistilWhenQuiet(behind) })
			background.Go(func() { app.Memory.KeepEmbedded(behind, reporter()) })
			background.Go(func() { app.Schedule.Run(behind) })
			pipe := stdio.New(app.Agent, os.Stdout)
			background.Go(func() {
				app.Log.OnPost(behind, func() {
					if err := app.Schedule.Show(behind, pipe.Latest(), func(n store.Notice) { pipe.Say(n.Text) }); err != nil && behind.Err() == nil {
						slog.Error("a notice could not be shown", "error", err)
					}
				})
			})
			err := pipe.Serve(ctx, os.Stdin)
			stop()
			app.Agent.Drain(behind) // a job's turn is left for the next process that keeps the schedule
			return err
		}),
	}
}

func (c *cli) mcpCommand() *cobra.Command {
	options := mcpserver.Options{Version: version()}
	cmd := &cobra.Command{Use: "mcp", Short: "Offer Weft's memory to another agent, as an MCP server on stdio", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&options.Space, "space", memory.Owner, "use the memory space `NAME`")
	cmd.RunE = c.run(func(ctx context.Context, app *App, _ []string) error {
		options.Tools = app.Agent.Tools
		if err := mcpserver.Stdio(ctx, options); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return cmd
}
