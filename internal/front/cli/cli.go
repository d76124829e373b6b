// Package cli is the command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/weft/internal/agent"
	"example.com/weft/internal/config"
	"example.com/weft/internal/egress"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/local"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/schedule"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/skill"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool/mcp"
)

// Flags are what the command line can choose about an App.
type Flags struct {
	// Home, if set, replaces the user's home.
	Home      string
	Workspace string
	Model     string
	Ephemeral bool
	// LastAct says that the process exits once the App is closed.
	LastAct bool
}

// An App is Weft's parts, wired together.
type App struct {
	Home     config.Home
	Secrets  *secret.Env
	Settings *config.Live
	// Warnings are about settings that were ignored.
	Warnings   []string
	Log        *store.Store
	Memory     *memory.Memory
	Models     *infer.Gate
	Agent      *agent.Agent
	Schedule   *schedule.Scheduler
	Manual     fs.FS
	Local      *local.Host
	Network    *egress.Gate
	Skills     *skill.Library
	Extensions *mcp.Servers
	Close      func() error
}

type cli struct {
	home string
	wire func(Flags) (*App, error)
}

// Main runs the command line and returns the exit code: 0 on success, 1 on
// failure, 2 on wrong usage. Home may be empty, for the user's.
func Main(args []string, home string, wire func(Flags) (*App, error)) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	root := (&cli{home, wire}).root()
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "- ") { // a list item, not a flag
			args[i] = " " + arg
		}
	}
	root.SetArgs(args)
	ran := false
	prepare(root, &ran)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "weft:", text.Visible(strings.TrimSpace(err.Error())))
	if !ran || errors.As(err, &usageError{}) {
		fmt.Fprintf(os.Stderr, "Run `%s --help` to see how it is used.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

func (c *cli) root() *cobra.Command {
	root := c.chatCommand()
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(c.setupCommand(), c.modelsCommand(), c.usageCommand(), c.configCommand(), c.secretCommand(), c.conversationsCommand(),
		c.memoryCommand(), c.undoCommand(), c.importCommand(), c.serveCommand(), c.pairCommand(),
		c.approvalsCommand(), c.auditCommand(), c.doctorCommand(), c.repairCommand(), c.cronCommand(), c.tasksCommand(), c.objectivesCommand(), c.stdioCommand(), c.mcpCommand())
	root.AddCommand(c.skillsCommand(), c.extensionsCommand())
	root.AddCommand(c.daemonCommands()...)
	root.AddCommand(c.openCommand(), c.exportCommand(), c.restoreCommand(), c.updateCommand(), c.uninstallCommand())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { _, err := fmt.Println("weft version", root.Version); return err },
	})
	return root
}

// prepare tells wrong usage from failure: an error from before a command's
// own code ran is wrong usage, and so is an unknown word after a group.
func prepare(cmd *cobra.Command, ran *bool) {
	if cmd.HasSubCommands() && cmd.Args == nil {
		cmd.SuggestionsMinimumDistance = 2
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("there is no command %q; did you mean %q?", args[0], near[0])
			}
			if !cmd.HasParent() {
				return fmt.Errorf("there is no command %q; to send a message, use -m", args[0])
			}
			return fmt.Errorf("there is no command %q", args[0])
		}
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *ran = true; run == nil {
			return cmd.Help()
		}
		return run(cmd, args)
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, ran)
	}
}

// A usageError makes the exit code 2.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// with runs a command's work on an open App, and closes it.
func (c *cli) with(flags Flags, work func(*App) error) error {
	app, err := c.wire(flags)
	if err != nil {
		return err
	}
	warn(app.Warnings...)
	slog.SetDefault(slog.New(warnings{app.Agent.Redact}))
	return errors.Join(work(app), app.Close())
}

// run is with for a command that needs no flags of the App's.
func (c *cli) run(work func(ctx context.Context, app *App, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return c.with(Flags{}, func(app *App) error { return work(cmd.Context(), app, args) })
	}
}

func warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "weft: warning:", text.Visible(warning))
	}
}

// printJSON writes one value as one line.
func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// release is set when a release is built.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
