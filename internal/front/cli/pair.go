package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/chat/discord"
	"example.com/weft/internal/front/chat/slack"
	"example.com/weft/internal/front/chat/telegram"
	"example.com/weft/internal/front/chat/whatsapp"
	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/front/httpapi"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/secret"
)

func drivers() map[string]chat.Driver {
	return map[string]chat.Driver{"telegram": telegram.Driver(), "slack": slack.Driver(), "discord": discord.Driver(), "whatsapp": whatsapp.Driver()}
}

func (app *App) channels() *chat.Hub {
	return chat.New(chat.Options{Agent: app.Agent, Drivers: drivers(), Secret: app.Secrets.Get, Network: app.Agent.Tools.Network, Home: app.Home})
}

func channelHealth(hub *chat.Hub) (parts []httpapi.Part) {
	for _, h := range hub.Health() {
		parts = append(parts, httpapi.Part(h))
	}
	return parts
}

// whereTokensAre tells a new user how to make the bot.
func whereTokensAre(channel string) string {
	return map[string]string{
		"telegram": "In Telegram, send /newbot to @BotFather. It answers with the token.",
		"slack": "At https://api.slack.com/apps choose Create New App, then From a manifest, and paste this as YAML:\n\n" + slack.Manifest + "\n\n" +
			"Install App then gives the bot token (xoxb-). Under Basic Information, make an app-level token (xapp-) with the scope connections:write.",
		"discord": "At https://discord.com/developers/applications choose New Application. On its Bot page, switch on Message Content Intent and press Reset Token.",
	}[channel]
}

func (c *cli) pairCommand() *cobra.Command {
	var guest bool
	cmd := &cobra.Command{
		Use: "pair CHANNEL", Short: "Connect Telegram, Slack, Discord or WhatsApp, and get a one-time code", Args: cobra.ExactArgs(1),
		ValidArgs: config.ChannelNames(),
		RunE: c.run(func(ctx context.Context, app *App, args []string) error {
			return pair(ctx, app, strings.ToLower(args[0]), guest)
		}),
	}
	cmd.Flags().BoolVar(&guest, "guest", false, "make a code that lets in a guest, not the owner")
	return cmd
}

// offerChannel ends an attended setup.
func offerChannel(ctx context.Context, app *App) error {
	for {
		answer, err := askLine(ctx, "Talk to Weft from a chat app too? "+strings.Join(config.ChannelNames(), ", ")+" or no", "no")
		if answer = strings.ToLower(answer); err != nil || answer == "no" || answer == "n" {
			return err
		}
		if slices.Contains(config.ChannelNames(), answer) {
			return pair(ctx, app, answer, false)
		}
	}
}

func pair(ctx context.Context, app *App, channel string, guest bool) error {
	driver, ok := drivers()[channel]
	if !ok {
		return usage("there is no channel %q; choose from %s", channel, strings.Join(config.ChannelNames(), ", "))
	}
	if err := askTokens(ctx, app, channel, driver.Secrets); err != nil {
		return err
	}
	where := "to the bot in a direct message"
	switch channel {
	case "discord":
		if link := discord.InviteLink(strings.TrimSpace(app.Secrets.Get(driver.Secrets[0]))); link != "" {
			fmt.Fprintln(os.Stderr, "Add the bot to a server of yours, so that you can write to it:", link)
		}
	case "whatsapp":
		fmt.Fprintln(os.Stderr, "WhatsApp has no official way to do this, and may ban a number that does. A spare number is safer.")
		link := chat.Link{URL: app.Settings.Now().Channels.WhatsApp.APIURL, Network: app.Agent.Tools.Network, Home: app.Home}
		if err := whatsapp.LinkDevice(ctx, link, os.Stderr); err != nil {
			return err
		}
		where = "to the linked number (if that is your own, in the chat with yourself)"
	}
	if err := app.Settings.Set("channels."+channel+".enabled", "true"); err != nil {
		return err
	}
	code, err := chat.Invite(app.Log, channel, guest)
	if err != nil {
		return err
	}
	first := "Run `weft start`. Then send"
	if _, running := daemon.Server(app.Home).Holder(); running {
		if first, err = "Send", clientOf(app.Home).Call(ctx, http.MethodPost, "/v1/refresh", nil, &httpapi.Refreshed{}); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "%s this code %s, within an hour. Whoever sends it first becomes %s.\n", first, where, map[bool]string{true: "a guest", false: "the owner"}[guest])
	return term.Print(code)
}

func askTokens(ctx context.Context, app *App, channel string, names []string) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return app.Secrets.Get(name) != "" })
	if len(missing) == 0 {
		return nil
	}
	if fmt.Fprintln(os.Stderr, whereTokensAre(channel)); !canAsk() {
		return fmt.Errorf("save %s with `weft secret set NAME`, then run this again", strings.Join(missing, " and "))
	}
	for _, name := range missing {
		var token string
		var err error
		for token == "" && err == nil {
			token, err = askHidden(ctx, name)
		}
		if err == nil {
			err = secret.Set(app.Home, name, token)
		}
		if err != nil {
			return err
		}
	}
	return app.Secrets.Reload()
}
