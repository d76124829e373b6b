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
	"sync"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
)

func (c *cli) setupCommand() *cobra.Command {
	var yes, here bool
	var model string
	cmd := &cobra.Command{
		Use: "setup", Short: "Choose a model, and prove that it answers", Args: cobra.NoArgs,
		RunE: c.run(func(ctx context.Context, app *App, _ []string) error {
			if !here && model != "" {
				return usage("--model goes with --local; `weft config set model PROVIDER/MODEL` chooses any other")
			}
			if !here {
				if err := setUp(ctx, app, yes); err != nil || yes || !canAsk() {
					return err
				}
				return offerChannel(ctx, app)
			}
			chosen, err := prepareLocal(ctx, app, model, yes)
			if err != nil {
				return err
			}
			return chosen.adopt(ctx, app)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing: use the model that is set, or the first key or running server found")
	cmd.Flags().BoolVar(&here, "local", false, "run a model on this machine, installing llama.cpp if it is missing")
	cmd.Flags().StringVar(&model, "model", "", "with --local, a `NAME` from \"weft models local\" or a GGUF file; the default suits the memory")
	return cmd
}

// A choice is a way to reach a model that is not saved yet.
type choice struct {
	provider infer.Provider
	model    string // without the provider
	baseURL  string // set only if it must be saved
	key      string // set only if it was typed
	// listed holds the models that the provider's server offers.
	listed []infer.Model
}

func (c choice) name() string { return c.provider.Name + "/" + c.model }

// setUp is the first run. Nothing is saved until the model has answered.
func setUp(ctx context.Context, app *App, unattended bool) error {
	running := sync.OnceValue(func() map[string][]infer.Model { return runningServers(ctx, app) })
	chosen, ok := found(app, running)
	if unattended || !canAsk() {
		if !ok {
			return errors.New("no model is set, and no key or running server was found. Run `weft setup` in a terminal, or `weft setup --local --yes` for a model on this machine, or set a key such as ANTHROPIC_API_KEY, or WEFT_MODEL=custom/NAME with WEFT_BASE_URL")
		}
		return chosen.adopt(ctx, app)
	}
	fmt.Fprintf(os.Stderr, "Weft needs a model to think with. Your conversations and notes stay in %s.\n", app.Home)
	for {
		provider, err := pickProvider(ctx, app, cmp.Or(chosen.provider.Name, infer.Managed), running())
		if err != nil {
			return err
		}
		if provider.Name == infer.Managed {
			chosen, err = prepareLocal(ctx, app, "", false)
		} else if chosen, err = interview(ctx, app, choice{provider: provider, listed: running()[provider.Name]}, chosen); err != nil {
			return err
		}
		if err == nil {
			err = chosen.adopt(ctx, app)
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
		fmt.Fprintf(os.Stderr, "%s\nNothing was saved. Try again, or press Ctrl-C.\n", text.Visible(err.Error()))
	}
}

// found returns the model that is set, or else that of the first key or running server at hand.
func found(app *App, running func() map[string][]infer.Model) (choice, bool) {
	if provider, model, ok := strings.Cut(app.Settings.Now().Model, "/"); ok {
		return choice{provider: infer.Provider{Name: provider}, model: model}, true
	}
	for _, provider := range infer.Providers() {
		if provider.DefaultModel != "" && app.Secrets.Get(provider.KeyVar) != "" {
			return choice{provider: provider, model: provider.DefaultModel, baseURL: app.Secrets.Get("WEFT_BASE_URL")}, true
		}
	}
	for _, provider := range infer.Providers() {
		if models := running()[provider.Name]; len(models) > 0 {
			return choice{provider: provider, model: strings.TrimPrefix(models[0].Name, provider.Name+"/"), listed: models}, true
		}
	}
	return choice{}, false
}

// interview completes a choice of provider. Enter keeps what was suggested, but for its key.
func interview(ctx context.Context, app *App, c, suggested choice) (_ choice, err error) {
	prefix := c.provider.Name + "/"
	c.model, c.baseURL = c.provider.DefaultModel, app.Secrets.Get("WEFT_BASE_URL")
	for _, m := range c.listed[:min(len(c.listed), 20)] {
		id := strings.TrimPrefix(m.Name, prefix)
		c.model = cmp.Or(c.model, id)
		fmt.Fprintln(os.Stderr, "    ", text.Visible(id))
	}
	if suggested.provider.Name == c.provider.Name {
		c.model, c.baseURL = suggested.model, cmp.Or(suggested.baseURL, c.baseURL)
	}
	if c.provider.BaseURL == "" {
		example := "https://NAME.openai.azure.com"
		if c.provider.Local {
			example = "http://127.0.0.1:8080/v1"
		}
		saved := app.Settings.Now().Providers[c.provider.Name].BaseURL
		if c.baseURL, err = askNonEmpty(ctx, "Address, such as "+example, cmp.Or(c.baseURL, saved)); err != nil {
			return c, err
		}
	}
	typed, err := askNonEmpty(ctx, "Model", c.model)
	if err != nil {
		return c, err
	}
	if typed != c.model { // a provider's own name for a model may start with the prefix
		c.model = strings.TrimPrefix(typed, prefix)
	}
	if os.Getenv(c.provider.KeyVar) != "" || c.provider.Local && c.provider.BaseURL != "" {
		return c, nil // the environment's key would override a typed one
	}
	question := "API key"
	if app.Secrets.Get(c.provider.KeyVar) != "" {
		question += ", or Enter to keep the saved one"
	} else if c.provider.Local {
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

func pickProvider(ctx context.Context, app *App, suggested string, running map[string][]infer.Model) (infer.Provider, error) {
	// The list shows what was found and the usual choices. The rest go by name.
	var providers []infer.Provider
	var notes, others []string
	for _, provider := range infer.Providers() {
		note := ""
		switch {
		case len(running[provider.Name]) > 0:
			note = "  (running here)"
		case provider.Name == infer.Managed:
			note = "  (free, private, no account)"
		case app.Secrets.Get(provider.KeyVar) != "":
			note = "  (found " + provider.KeyVar + ")"
		case !slices.Contains([]string{suggested, "anthropic", "openai", "gemini", "openrouter", "custom"}, provider.Name):
			others = append(others, provider.Name)
			continue
		}
		providers, notes = append(providers, provider), append(notes, note)
	}
	fmt.Fprintln(os.Stderr)
	fallback := "1"
	for i, provider := range providers {
		if provider.Name == suggested {
			fallback = strconv.Itoa(i + 1)
		}
		fmt.Fprintf(os.Stderr, "%3d  %s%s\n", i+1, provider.Label, notes[i])
	}
	fmt.Fprintf(os.Stderr, "Or by name: %s.\n", strings.Join(others, ", "))
	for {
		answer, err := askLine(ctx, "Provider", fallback)
		if err != nil {
			return infer.Provider{}, err
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(providers) {
			return providers[n-1], nil
		}
		if provider, ok := infer.ProviderNamed(strings.ToLower(answer)); ok {
			return provider, nil
		}
		fmt.Fprintf(os.Stderr, "Give a number from 1 to %d, or a name.\n", len(providers))
	}
}

// adopt makes one small call with the choice, and saves it if that works.
func (c choice) adopt(ctx context.Context, app *App) error {
	settings := *app.Settings.Now()
	settings.Providers, settings.Fallback, settings.Retry.Attempts, settings.Retry.Persistent = maps.Clone(settings.Providers), nil, 1, false
	if c.baseURL != "" {
		settings.SetBaseURL(c.provider.Name, c.baseURL)
	}
	options := app.Models.Options
	options.Settings = func() *config.Settings { return &settings }
	options.Env = func(name string) string {
		if name == c.provider.KeyVar && c.key != "" {
			return c.key
		}
		return app.Secrets.Get(name)
	}
	fmt.Fprintf(os.Stderr, "Trying %s...\n", text.Visible(c.name()))
	_, err := infer.New(options).Generate(ctx, infer.Call{Model: c.name(), Request: &llm.Request{
		Messages: []llm.Message{{Role: llm.User, Text: "Say OK."}}, Tuning: llm.Tuning{MaxTokens: 64},
	}})
	if err != nil {
		return err
	}
	return c.save(ctx, app)
}

// save sets the model last, so that an interrupted first run starts again.
func (c choice) save(ctx context.Context, app *App) error {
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
	for _, m := range c.listed { // a server knows its window better than the tables do
		if m.Name == c.name() && m.Window != app.Models.Window(m.Name) && m.Window >= 2048 {
			if err := config.Set(app.Home, "models."+m.Name+".contextWindow", strconv.Itoa(m.Window)); err != nil {
				return err
			}
		}
	}
	if err := config.Set(app.Home, "model", c.name()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s answers. Saved in %s.\n", text.Visible(c.name()), app.Home.Config())
	if c.provider.Name == infer.Managed {
		return app.Memory.Prepare(ctx, memory.Owner, reporter()) // so that nothing needs the network later
	}
	return nil
}
