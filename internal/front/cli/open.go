package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/sandbox"
)

func (c *cli) openCommand() *cobra.Command {
	var printOnly, public bool
	cmd := &cobra.Command{Use: "open", Short: "Sign a browser in to the web page", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&printOnly, "print", false, "only print the link")
	cmd.Flags().BoolVar(&public, "public", false, "print a link at api.publicUrl, for another device")
	cmd.RunE = c.run(func(ctx context.Context, app *App, _ []string) error {
		var link httpapi.Link
		if err := clientOf(app.Home).Call(ctx, http.MethodPost, "/v1/login", nil, &link); err != nil {
			return err
		}
		server, _ := daemon.Server(app.Home).Holder()
		if public {
			if server.URL = strings.TrimRight(app.Settings.Now().API.PublicURL, "/"); server.URL == "" {
				return errors.New("first set api.publicUrl to the address that the other device uses")
			}
		}
		fmt.Println(server.URL + link.Path)
		if printOnly || public || !term.IsTerminal(os.Stdout) {
			return nil
		}
		fmt.Fprintln(os.Stderr, "That link works once, for two minutes.")
		opener := map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS]
		_, _ = sandbox.Detach(append(strings.Fields(cmp.Or(opener, "xdg-open")), server.URL+link.Path), os.Environ(), nil) // with no browser here, the link is printed
		return nil
	})
	return cmd
}
