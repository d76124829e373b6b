package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
)

// inHome runs work on the home alone, so that it can mend settings that do not load.
func (c *cli) inHome(work func(cmd *cobra.Command, home config.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := config.OpenHome(c.home)
		if err != nil {
			return err
		}
		return work(cmd, home, args)
	}
}

// changing is inHome for work that changes the settings or the secrets. It puts them in force in a running server.
func (c *cli) changing(work func(cmd *cobra.Command, home config.Home, args []string) error) func(*cobra.Command, []string) error {
	return c.inHome(func(cmd *cobra.Command, home config.Home, args []string) error {
		server := clientOf(home)
		token := server.Token() // the change may be to the token itself
		server.Token = func() string { return token }
		if err := work(cmd, home, args); err != nil {
			return err
		}
		switch err := server.Call(cmd.Context(), http.MethodPost, "/v1/refresh", nil, &struct{}{}); {
		case errors.Is(err, daemon.ErrStopped):
		case err != nil:
			warn(fmt.Sprintf("saved, but the running server needs `weft refresh` or `weft restart`: %v", err))
		case slices.ContainsFunc([]string{"api.host", "api.port", "memory.embeddings"}, func(key string) bool { return text.SameKey(args[0], key) }):
			warn("saved; the running server takes this up at `weft restart`")
		}
		return nil
	})
}

func (c *cli) configCommand() *cobra.Command {
	var asJSON bool
	get := c.inHome(func(_ *cobra.Command, home config.Home, args []string) error {
		env, err := secret.Load(home)
		if err != nil {
			return err
		}
		settings, warnings, err := config.Load(home, env.Get, "")
		if err != nil {
			return err
		}
		warn(warnings...)
		value, err := settings.Now().Get(strings.Join(args, ""))
		if err != nil {
			return usageError{err}
		}
		shown := string(value)
		if !asJSON {
			_ = json.Unmarshal(value, &shown) // text loses its quotes; anything else stays JSON
		}
		return term.Print(shown)
	})
	cmd := &cobra.Command{Use: "config", Short: "Show and change the settings", RunE: get}
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	set := &cobra.Command{
		Use: "set KEY VALUE", Short: "Change a setting in config.json", Args: cobra.ExactArgs(2),
		Example: "  weft config set model anthropic/claude-sonnet-5-5\n  weft config set agents.coder.tools read_file,exec",
		RunE: c.changing(func(_ *cobra.Command, home config.Home, args []string) error {
			if err := config.Set(home, args[0], args[1]); err != nil {
				return err
			}
			if env, err := secret.Load(home); err == nil && text.SameKey(args[0], "model") && env.Get("WEFT_MODEL") != "" {
				warn("saved, but WEFT_MODEL is set and comes first")
			}
			return nil
		}),
	}
	set.Flags().SetInterspersed(false) // a negative number is a value
	cmd.AddCommand(
		&cobra.Command{Use: "get [KEY]", Short: "Show the settings in force, or one of them", Args: cobra.MaximumNArgs(1), RunE: get},
		set,
		&cobra.Command{
			Use: "unset KEY", Short: "Put a setting back to its default", Args: cobra.ExactArgs(1),
			RunE: c.changing(func(_ *cobra.Command, home config.Home, args []string) error { return config.Unset(home, args[0]) }),
		},
	)
	return cmd
}

const maxSecret = 64 << 10

func (c *cli) secretCommand() *cobra.Command {
	var asJSON bool
	list := c.inHome(func(_ *cobra.Command, home config.Home, _ []string) error {
		env, err := secret.Load(home)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(append([]string{}, env.Names()...))
		}
		for _, name := range env.Names() {
			fmt.Println(name)
		}
		return nil
	})
	cmd := &cobra.Command{Use: "secret", Short: "Keep keys and tokens in .env", RunE: list}
	cmd.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		&cobra.Command{Use: "set NAME", Short: "Save a secret, read from standard input", Args: oneSecretName, RunE: c.changing(setSecret)},
		&cobra.Command{Use: "list", Short: "List the names, never the values", Args: cobra.NoArgs, RunE: list},
		&cobra.Command{
			Use: "remove NAME", Short: "Delete a secret", Args: oneSecretName,
			RunE: c.changing(func(_ *cobra.Command, home config.Home, args []string) error { return secret.Remove(home, args[0]) }),
		},
	)
	return cmd
}

func oneSecretName(_ *cobra.Command, args []string) error {
	if len(args) != 1 || strings.Contains(args[0], "=") {
		return usage("give only the name; a value comes from standard input, which keeps it out of the shell's history")
	}
	return nil
}

func setSecret(cmd *cobra.Command, home config.Home, args []string) error {
	read := func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(text.Reader(os.Stdin), maxSecret+1))
		return string(data), err
	}
	var value string
	var err error
	if term.IsTerminal(os.Stdin) {
		value, err = askHidden(cmd.Context(), args[0])
	} else {
		value, err = await(cmd.Context(), read)
	}
	if err != nil {
		return err
	}
	if len(value) > maxSecret {
		return fmt.Errorf("a secret is at most %d KiB; nothing was saved", maxSecret>>10)
	}
	return secret.Set(home, args[0], strings.TrimSpace(value))
}
