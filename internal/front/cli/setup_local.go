package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	ram "github.com/pbnjay/memory"

	"example.com/weft/internal/infer"
	"example.com/weft/internal/local"
	"example.com/weft/internal/text"
)

// runningServers asks the local providers that have a usual address for their models.
// WEFT_DISCOVER names others, or none.
func runningServers(ctx context.Context, app *App) map[string][]infer.Model {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	running := map[string][]infer.Model{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, name := range strings.Split(cmp.Or(app.Secrets.Get("WEFT_DISCOVER"), "ollama,lmstudio,llamacpp"), ",") {
		if provider, _ := infer.ProviderNamed(name); !provider.Local || name == infer.Managed {
			continue
		}
		asking.Go(func() {
			models, _ := app.Models.List(ctx, name) // most are not running
			mu.Lock()
			defer mu.Unlock()
			running[name] = chatModels(models)
		})
	}
	asking.Wait()
	return running
}

func chatModels(models []infer.Model) (chat []infer.Model) {
	for _, m := range models {
		if !strings.Contains(strings.ToLower(m.Name), "embed") {
			chat = append(chat, m)
		}
	}
	return chat
}

// prepareLocal puts llama.cpp and a model on this machine. An empty model is the
// one that is set, or else the one that suits the memory.
func prepareLocal(ctx context.Context, app *App, model string, agreed bool) (choice, error) {
	provider, _ := infer.ProviderNamed(infer.Managed)
	if set, ok := strings.CutPrefix(app.Settings.Now().Model, provider.Name+"/"); ok {
		model = cmp.Or(model, set)
	}
	c := choice{provider: provider, model: cmp.Or(strings.TrimPrefix(model, provider.Name+"/"), local.Suited(ram.TotalMemory()).Name)}
	file, err := app.Local.File(c.model)
	if err != nil {
		return c, err
	}
	if file.URL == "" {
		c.model = file.Path
	}
	var installer, steps []string
	if app.Local.Program() == "" {
		if installer, err = app.Local.Installer(); err != nil {
			return c, err
		}
		steps = append(steps, "install llama.cpp with `"+strings.Join(installer, " ")+"`")
	}
	if !file.Present() {
		steps = append(steps, fmt.Sprintf("download %s (%.1f GB) to %s", c.model, float64(file.Size)/1e9, file.Path))
	}
	if steps != nil {
		fmt.Fprintf(os.Stderr, "Weft will %s.\n", text.Visible(strings.Join(steps, ", and ")))
		if !agreed && canAsk() {
			if agreed, err = askYes(ctx, "Go ahead?", true); err != nil {
				return c, err
			}
		}
		if !agreed {
			return c, errors.New("that needs your yes, so nothing was installed. `weft setup --local --yes` gives it")
		}
	}
	if installer != nil {
		if err := app.Local.Install(ctx, installer, os.Stderr); err != nil {
			return c, err
		}
	}
	show := reporter()
	if err := app.Local.Fetch(ctx, file, func(done, total int64) { show.Progress("Downloading the model", done, total) }); err != nil {
		return c, err
	}
	return c, nil
}
