package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
)

func (c *cli) setupCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "setup", Short: "Choose a model, and prove that it answers", Args: cobra.NoArgs,
		RunE: c.run(func(ctx context.Context, app *App, _ []string) error { return setUp(ctx, app, yes) }),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing: use the model that is set, or the first key found")
	return cmd
}

// A choice is a way to reach a model that is not saved yet.
type choice struct {
	provider infer.Provider
	model    string // with or without the provider
	baseURL  string // set only if it must be saved
	key      string // set only if it was typed
}

func (c choice) name() string {
	return c.provider.Name + "/" + strings.TrimPrefix(c.model, c.provider.Name+"/")
}

// setUp is the first run. Nothing is saved until the model has answered.
func setUp(ctx context.Context, app *App, unattended bool) error {
	if unattended || !canAsk() {
		chosen, ok := found(app)
		if !ok {
			return errors.New("no model is set and no key was found. Run `weft setup` in a terminal, or set a key such as ANTHROPIC_API_KEY, or WEFT_MODEL=custom/NAME with WEFT_BASE_URL")
		}
		if err := chosen.prove(ctx, app); err != nil {
			return err
		}
		return chosen.save(app)
	}
	fmt.Fprintf(os.Stderr, "Weft needs a model to think with. Your conversations and notes stay in %s.\n", app.Home)
	chosen, _ := found(app)
	for {
		var err error
		if chosen, err = interview(ctx, app, chosen); err != nil {
			return err
		}
		if err = chosen.prove(ctx, app); err == nil {
			return chosen.save(app)
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
		fmt.Fprintf(os.Stderr, "%s\nNothing was saved. Try again, or press Ctrl-C.\n", text.Visible(err.Error()))
	}
}

// found returns the model that is set, or else that of the first key at hand.
func found(app *App) (choice, bool) {
	if provider, model, ok := strings.Cut(app.Settings.Now().Model, "/"); ok {
		return choice{provider: infer.Provider{Name: provider}, model: model}, true
	}
	for _, provider := range infer.Providers() {
		if provider.DefaultModel != "" && app.Secrets.Get(provider.KeyVar) != "" {
			return choice{provider: provider, model: provider.DefaultModel, baseURL: app.Secrets.Get("WEFT_BASE_URL")}, true
		}
	}
	return choice{}, false
}

// interview asks for a choice. Enter keeps what was suggested, but for its key.
func interview(ctx context.Context, app *App, suggested choice) (c choice, err error) {
	if c.provider, err = pickProvider(ctx, app, suggested.provider.Name); err != nil {
		return c, err
	}
	c.model, c.baseURL = c.provider.DefaultModel, app.Secrets.Get("WEFT_BASE_URL")
	if suggested.provider.Name == c.provider.Name {
		c.model, c.baseURL = suggested.model, cmp.Or(suggested.baseURL, c.baseURL)
	}
	if c.provider.BaseURL == "" {
		saved := app.Settings.Now().Providers[c.provider.Name].BaseURL
		if c.baseURL, err = askNonEmpty(ctx, "Address, such as http://127.0.0.1:8080/v1", cmp.Or(c.baseURL, saved)); err != nil {
			return c, err
		}
	}
	if c.model, err = askNonEmpty(ctx, "Model", c.model); err != nil {
		return c, err
	}
	if os.Getenv(c.provider.KeyVar) != "" || c.provider.Local && c.provider.BaseURL != "" {
		return c, nil // the environment's key would override a typed one
	}
	question := "API key"
	if app.Secrets.Get(c.provider.KeyVar) != "" {
		question += ", or Enter to keep the saved one"
	} else if c.provider.BaseURL == "" {
		question += ", or Enter for none"
	}
	c.key, err = askHidden(ctx, question)
	return c, err
}

func askNonEmpty(ctx context.Context, question, fallback string) (answer string, err error) {
	for answer == "" && err == nil {
		answer, err = askLine(ctx, question, fallback)
	}
	return answer, err
}

func pickProvider(ctx context.Context, app *App, suggested string) (infer.Provider, error) {
	providers := infer.Providers()
	fmt.Fprintln(os.Stderr)
	fallback := "1"
	for i, provider := range providers {
		note := ""
		if app.Secrets.Get(provider.KeyVar) != "" {
			note = "  (found " + provider.KeyVar + ")"
		}
		if provider.Name == suggested {
			fallback = strconv.Itoa(i + 1)
		}
		fmt.Fprintf(os.Stderr, "%3d  %s%s\n", i+1, provider.Label, note)
	}
	for {
		answer, err := askLine(ctx, "Provider", fallback)
		if err != nil {
			return infer.Provider{}, err
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(providers) {
			return providers[n-1], nil
		}
		if i := slices.IndexFunc(providers, func(p infer.Provider) bool { return strings.EqualFold(p.Name, answer) }); i >= 0 {
			return providers[i], nil
		}
		fmt.Fprintf(os.Stderr, "Give a number from 1 to %d.\n", len(providers))
	}
}

// prove makes one small call with the choice.
func (c choice) prove(ctx context.Context, app *App) error {
	settings := *app.Settings.Now()
	settings.Providers, settings.Retry.Attempts = maps.Clone(settings.Providers), 1
	if c.baseURL != "" {
		settings.SetBaseURL(c.provider.Name, c.baseURL)
	}
	env := func(name string) string {
		if name == c.provider.KeyVar && c.key != "" {
			return c.key
		}
		return app.Secrets.Get(name)
	}
	fmt.Fprintf(os.Stderr, "Trying %s...\n", text.Visible(c.name()))
	_, err := app.Probe(&settings, env).Generate(ctx, infer.Call{Model: c.name(), Request: &llm.Request{
		Messages: []llm.Message{{Role: llm.User, Text: "Say OK."}}, Tuning: llm.Tuning{MaxTokens: 64},
	}})
	return err
}

// save sets the model last, so that an interrupted first run starts again.
func (c choice) save(app *App) error {
	if c.key != "" {
		if err := secret.Set(app.Home, c.provider.KeyVar, c.key); err != nil {
			return err
		}
	}
	if c.baseURL != "" {
		if err := config.Set(app.Home, "providers."+c.provider.Name+".baseUrl", c.baseURL); err != nil {
			return err
		}
	}
	if err := config.Set(app.Home, "model", c.name()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s answers. Saved in %s.\n", text.Visible(c.name()), app.Home.Config())
	return nil
}
