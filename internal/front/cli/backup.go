package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/migrate/backup"
	"example.com/weft/internal/store"
)

// passphrase comes from the environment, or else from the terminal: twice, if it is new.
func passphrase(ctx context.Context, isNew bool) (string, error) {
	const variable = "WEFT_PASSPHRASE"
	if given := os.Getenv(variable); given != "" {
		return given, nil
	} else if !canAsk() {
		return "", errors.New("this needs a passphrase; set " + variable + ", or run it in a terminal")
	}
	typed, err := askHidden(ctx, "Passphrase")
	again := typed
	if isNew && err == nil {
		again, err = askHidden(ctx, "Once more")
	}
	if err == nil && (typed != again || typed == "") {
		err = errors.New("the passphrase is empty, or was not typed the same twice")
	}
	return typed, err
}

// confirm gets a yes: from a flag, or at the terminal.
func confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	} else if !canAsk() {
		return errors.New("nothing was changed; add --yes to go ahead")
	}
	yes, err := askYes(ctx, question, false)
	if !yes {
		return cmp.Or(err, errors.New("nothing was changed"))
	}
	return nil
}

func (c *cli) exportCommand() *cobra.Command {
	var name string
	var withSecrets, encrypt bool
	cmd := &cobra.Command{Use: "export -o FILE", Short: "Back the home up into one archive, also while Weft runs", Args: cobra.NoArgs}
	cmd.Flags().StringVarP(&name, "output", "o", "", "write the archive to `FILE`")
	cmd.Flags().BoolVar(&withSecrets, "include-secrets", false, "include .env and sign-ins")
	cmd.Flags().BoolVar(&encrypt, "encrypt", false, "encrypt it with a passphrase")
	cmd.RunE = c.run(func(ctx context.Context, app *App, _ []string) (err error) {
		if name == "" || name == "-" {
			return usage("name the archive with -o, such as -o weft.tar.gz")
		}
		export := backup.Export{Home: app.Home, Log: app.Log, Memory: app.Memory, Redact: app.Secrets.Redact, Note: func(note string) { warn(note) }}
		if withSecrets {
			export.Redact = nil
		}
		if encrypt {
			if export.Passphrase, err = passphrase(ctx, true); err != nil {
				return err
			}
		}
		if err = export.Write(ctx, name); err == nil {
			fmt.Println("Wrote", name)
		}
		return err
	})
	return cmd
}

func (c *cli) restoreCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{Use: "restore FILE", Short: "Replace the home with an archive's, and keep the previous one beside it", Args: cobra.ExactArgs(1)}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.RunE = c.inHome(func(cmd *cobra.Command, home config.Home, args []string) error {
		ctx := cmd.Context()
		if err := confirm(ctx, yes, fmt.Sprintf("Replace %s with %s?", home, args[0])); err != nil {
			return err
		}
		previous, err := backup.Restore(ctx, home, args[0], func() (string, error) { return passphrase(ctx, false) })
		if err != nil {
			return err
		}
		if previous == "" {
			fmt.Println("Restored.")
		} else {
			fmt.Println("Restored. The previous home is", previous)
		}
		if _, _, err := config.Load(home, func(string) string { return "" }, ""); err != nil {
			warn("the restored settings need correcting before Weft can start: " + err.Error())
			return nil
		}
		return c.with(Flags{}, func(app *App) error {
			conversations, err := app.Log.Conversations(store.Filter{})
			indexed := map[string]bool{}
			for _, c := range append(conversations, store.Conversation{Space: memory.Owner}) {
				if err == nil && !indexed[c.Space] {
					indexed[c.Space], err = true, app.Memory.Prepare(ctx, c.Space, reporter())
				}
			}
			return err
		})
	})
	return cmd
}
