// Package weft wires Weft's parts together. A Go program can use it to embed
// Weft, or to build the whole command with tools and models of its own.
package weft

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/chat"
	"example.com/weft/internal/front/cli"
	"example.com/weft/internal/health"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/local"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/memory/embed"
	"example.com/weft/internal/migrate/backup"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/skill"
	"example.com/weft/internal/store"
	"example.com/weft/internal/tool"
	"example.com/weft/internal/tool/calculator"
	"example.com/weft/internal/tool/files"
	"example.com/weft/internal/tool/mcp"
	"example.com/weft/internal/tool/shell"
	"example.com/weft/internal/tool/web"
)

// Options say what to open. The zero value is the user's own Weft.
type Options struct {
	// Home is the instance's folder. The default is WEFT_HOME, or else ~/.weft.
	Home string
	// Workspace is where tools work. The default is in the home.
	Workspace string
	// Model, as provider/model, replaces the one in the settings.
	Model string
	// Ephemeral stores nothing but token counts. Memory is still read.
	Ephemeral bool
	// Tools are offered beside the built-in ones, through the same gate.
	Tools []Tool
	// Models are more providers, by their prefix in a model's name.
	Models map[string]Model
	// Network replaces the system's resolver, dialer and trusted certificates.
	Network Network
	// Now replaces the clock.
	Now func() time.Time

	lastAct bool
}

// Main runs Weft's command line on the program's arguments, and returns the exit code.
func Main(options Options) int {
	return cli.Main(os.Args[1:], options.Home, func(flags cli.Flags) (*cli.App, error) {
		o := options
		o.Home, o.Workspace, o.Model = cmp.Or(flags.Home, o.Home), cmp.Or(flags.Workspace, o.Workspace), cmp.Or(flags.Model, o.Model)
		o.Ephemeral, o.lastAct = o.Ephemeral || flags.Ephemeral, flags.LastAct
		return wire(o)
	})
}

func wire(o Options) (_ *cli.App, err error) {
	app := &cli.App{Manual: manual}
	var closers []func() error
	app.Close = func() (err error) {
		for _, closer := range slices.Backward(closers) {
			err = errors.Join(err, closer())
		}
		return err
	}
	defer func() {
		if err != nil {
			_ = app.Close() // the first failure is the one to report
		}
	}()
	if o.Now == nil {
		o.Now = time.Now
	}

	if app.Home, err = config.OpenHome(o.Home); err != nil {
		return nil, err
	}
	workspace, err := findWorkspace(cmp.Or(o.Workspace, app.Home.Workspace()))
	if err != nil {
		return nil, err
	}
	if app.Secrets, err = secret.Load(app.Home); err != nil {
		return nil, err
	}
	if app.Settings, app.Warnings, err = config.Load(app.Home, app.Secrets.Get, o.Model); err != nil {
		return nil, err
	}
	settings, redact := app.Settings.Now(), app.Secrets.Redact

	if app.Log, err = store.Open(app.Home.Store()); err != nil {
		return nil, err
	}
	if o.lastAct {
		closers = append(closers, app.Log.Leave)
	} else {
		closers = append(closers, app.Log.Close)
	}
	log := app.Log
	if o.Ephemeral {
		if log, err = store.OpenMemory(); err != nil {
			return nil, err
		}
		closers = append(closers, log.Close)
	}

	audit := func(row store.AuditRow) {
		row.Arguments, row.Reason = redact(row.Arguments), redact(row.Reason)
		log.Audit(row)
	}
	network := &egress.Gate{Network: o.Network, Audit: audit}
	closers = append(closers, func() error { network.Close(); return nil })
	app.Local = &local.Host{Options: local.Options{State: app.Home.Data(), Hub: embed.Hub(), Download: network.Download(embed.Hub()), Client: network.Trusted}}
	if cache, err := os.UserCacheDir(); err == nil {
		app.Local.Cache = filepath.Join(cache, "weft")
	}
	closers = append(closers, app.Local.Close)
	app.Models = infer.New(infer.Options{
		Settings: app.Settings.Now, Env: app.Secrets.Get, Client: network.Trusted, Audit: audit,
		Ledger: app.Log, Private: o.Ephemeral, Now: o.Now, Local: app.Local, Models: o.Models,
	})

	models := embed.Options{Client: network.Download(embed.Hub())}
	if dir := settings.Memory.ModelDir; dir != "" {
		if models.Dir, err = config.ExpandPath(dir); err != nil {
			return nil, err
		}
	}
	embedder, reranker := memory.Models(settings.Memory.Embeddings, app.Models, models)
	app.Memory = memory.Open(memory.Options{
		Dir: app.Home.Memory(), IndexDir: app.Home.Index(), Logs: app.Home.Logs(), Log: app.Log, Embedder: embedder, Reranker: reranker,
		Others: []string{app.Home.System(), app.Home.Config(), app.Home.Shell(), app.Home.Skills(), workspace}, Location: settings.Location(),
		Backups: func() []string { return append(backup.Kept(app.Home), app.Log.Backups()...) },
	})
	closers = append(closers, app.Memory.Close)

	policy := tool.Policy{Workspace: workspace, Home: app.Home, Access: func() config.Access { return app.Settings.Now().Access }}
	app.Skills = &skill.Library{Home: app.Home, Env: app.Secrets.Get, Access: policy.Access, Writable: policy.Writable}
	policy.Skills = app.Skills.Folders
	app.Network, app.Extensions = network, mcp.New(mcp.Options{Settings: app.Settings.Now, Secrets: app.Secrets, Policy: policy, Network: network})
	closers = append(closers, app.Extensions.Close)

	app.Agent = agent.New(agent.Options{
		Settings: app.Settings, Instructions: app.Home.Instructions, Log: log, Models: app.Models,
		Memory: app.Memory, Redact: redact, SettleDraft: app.Skills.Settle, Attended: chat.Attended, Ephemeral: o.Ephemeral, Now: o.Now,
	})
	closers = append(closers, func() error { app.Agent.Close(); return nil })
	app.Schedule = schedule.New(schedule.Options{
		Agent: app.Agent, Doctor: health.Doctor{Home: app.Home, Agent: app.Agent}, Store: app.Log,
		IsChat: chat.IsChat, MainChat: func() string { return chat.OwnerChat(app.Settings.Now()) },
	})

	// The tools come last, as some of them belong to the parts that use them.
	app.Agent.Tools, err = tool.NewGate(tool.Options{
		Tools: slices.Concat(
			[]tool.Tool{shell.Tool()}, files.Tools(), web.Tools(app.Settings.Now, app.Secrets.Get), app.Schedule.Tools(), app.Memory.Tools(),
			[]tool.Tool{calculator.Tool(), app.Agent.Delegate(), chat.Tool(app.Log, app.Settings.Now, redact), app.Skills.DraftTool()},
			o.Tools,
		),
		Sources: []tool.Source{app.Skills, app.Extensions}, Similar: app.Memory.Similar, Policy: policy,
		Log: log, Rules: app.Log, Network: network, Secret: app.Secrets.Get, Redact: redact, Now: o.Now,
	})
	if err != nil {
		return nil, err
	}
	return app, nil
}

func findWorkspace(dir string) (string, error) {
	dir, err := config.ExpandPath(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder; create it, or name another", dir)
	}
	return dir, nil
}
