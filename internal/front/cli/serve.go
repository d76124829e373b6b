package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/secret"
)

const tokenName = "WEFT_API_TOKEN"

func (c *cli) serveCommand() *cobra.Command {
	var api config.API
	cmd := &cobra.Command{Use: "serve", Short: "Run the HTTP API in the foreground", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&api.Host, "host", "", "listen on `ADDRESS` (default 127.0.0.1)")
	cmd.Flags().IntVar(&api.Port, "port", 0, "listen on `PORT` (default 8900); 0 takes any free one")
	cmd.RunE = c.inHome(func(cmd *cobra.Command, home config.Home, _ []string) error {
		lock := flock.New(home.ServeLock())
		if ok, err := lock.TryLock(); !ok {
			holder, _ := os.ReadFile(home.ServeLock() + ".pid") // the message does without it
			return cmp.Or(err, fmt.Errorf("another `weft serve` (process %s) is running on %s; stop it, or set WEFT_HOME for a second instance", holder, home))
		}
		defer lock.Close()
		if err := errors.Join(os.WriteFile(home.ServeLock()+".pid", []byte(strconv.Itoa(os.Getpid())), 0o600), makeToken(home)); err != nil {
			return err
		}
		return c.with(Flags{}, func(app *App) error {
			saved := app.Settings.Now().API
			if api.Host = cmp.Or(api.Host, saved.Host); !cmd.Flags().Changed("port") {
				api.Port = saved.Port
			}
			return serve(cmd.Context(), app, api)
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

func serve(ctx context.Context, app *App, api config.API) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(api.Host, strconv.Itoa(api.Port)))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --host and --port", err)
	}
	server := httpapi.New(httpapi.Options{Agent: app.Agent, Token: app.Secrets.Get(tokenName)})
	fmt.Fprintf(os.Stderr, "Weft is listening on http://%s (the token is %s in %s)\n", listener.Addr(), tokenName, app.Home.Env())

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() {
		if err := app.Agent.Resume(ctx); err != nil {
			slog.Error("a turn could not be resumed", "error", err)
		}
		app.Agent.DistilWhenQuiet(ctx)
	})
	background.Go(func() { app.Memory.KeepEmbedded(ctx, reporter()) })
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}
