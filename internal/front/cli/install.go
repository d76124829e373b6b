package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/front/daemon"
	"example.com/weft/internal/migrate/backup"
	"example.com/weft/internal/migrate/update"
	"example.com/weft/internal/store"
)

func ownProgram() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(program)
}

func (c *cli) updateCommand() *cobra.Command {
	source := update.Source{Client: (&egress.Gate{}).Download}
	cmd := c.daemonCommand("update --from URL|FILE", "Verify a release, put it in this program's place and restart the daemon", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		if source.From == "" {
			return usage("name a release's archive or folder with --from")
		}
		ctx := cmd.Context()
		at, err := ownProgram()
		if err != nil {
			return err
		}
		program, err := source.Program(ctx)
		var version string
		if err == nil {
			version, err = update.Install(ctx, program, at)
		}
		if err != nil {
			return fmt.Errorf("%w. Weft was not changed", err)
		}
		fmt.Println("Updated to", version)
		if _, running := daemon.Server(d.Home).Holder(); !running {
			return nil
		}
		return restartDaemon(ctx, d, nil, false)
	})
	cmd.Flags().StringVar(&source.From, "from", "", "the `URL` or path of a release's archive, or of its folder")
	cmd.Flags().StringVar(&source.SHA256, "sha256", "", "the archive's `CHECKSUM`, in the place of the checksums.txt beside it")
	return cmd
}

// homeParts is all that Weft puts in a home. Anything else there is not its to remove.
var homeParts = strings.Fields("config.json config.json.*.bak .env system.md memory workspace skills extensions logs shell data")

func (c *cli) uninstallCommand() *cobra.Command {
	var yes, purge bool
	cmd := c.daemonCommand("uninstall", "Stop the daemon and remove this program; the home stays", func(cmd *cobra.Command, d daemon.Client, _ []string) error {
		program, err := ownProgram()
		if err != nil {
			return err
		}
		question := "Remove " + program + "?"
		if purge {
			question = fmt.Sprintf("Remove %s, and for good every conversation and note in %s?", program, d.Home)
		}
		if err := confirm(cmd.Context(), yes, question); err != nil {
			return err
		}
		if err := d.Stop(cmd.Context()); err != nil {
			return err
		}
		release, err := store.Exclusive(d.Home.Store())
		if err != nil {
			return err
		}
		for _, dir := range backup.Kept(d.Home) {
			fmt.Println("The home from before a restore stays, with its conversations and secrets, in", dir)
		}
		if release(); purge {
			if err := removeHome(string(d.Home)); err != nil {
				return err
			}
		} else {
			fmt.Println("Your conversations and notes stay in", d.Home)
		}
		if cache, err := os.UserCacheDir(); err == nil {
			fmt.Println("Downloaded models, if any, are in", filepath.Join(cache, "weft"))
		}
		if filepath.Dir(program) == "/usr/bin" {
			fmt.Println("The program belongs to your package manager: remove it with that, as in `sudo apt remove weft`.")
			return nil
		}
		if err := os.Remove(program); err != nil {
			return fmt.Errorf("%w; delete that file yourself", err)
		}
		fmt.Println("Removed", program)
		return nil
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&purge, "purge", false, "remove the home too")
	return cmd
}

func removeHome(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		for _, part := range homeParts {
			if ours, _ := filepath.Match(part, entry.Name()); ours { // the patterns are valid
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
			}
		}
	}
	if err == nil && os.Remove(dir) != nil {
		fmt.Println(dir, "stays, as it holds other files")
	}
	return err
}
