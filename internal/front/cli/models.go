package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/weft/internal/infer"
)

func (c *cli) modelsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "models [PROVIDER]", Short: "List the providers, or ask one for its models", Args: cobra.MaximumNArgs(1),
		RunE: c.run(func(ctx context.Context, app *App, args []string) error {
			if len(args) == 0 {
				return listProviders(app.Models.Offers(ctx, false), asJSON)
			}
			models, err := app.Models.List(ctx, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(append([]infer.Model{}, models...))
			}
			rows := [][]string{{"MODEL", "WINDOW", "$ A MILLION IN", "OUT"}}
			for _, m := range models {
				in, out := "unknown", "unknown"
				if m.Price != nil {
					in, out = fmt.Sprint(m.Price.Input), fmt.Sprint(m.Price.Output)
				}
				rows = append(rows, []string{m.Name, strconv.Itoa(m.Window), in, out})
			}
			return printTable(rows)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func listProviders(offers []infer.Offer, asJSON bool) error {
	if asJSON {
		return printJSON(offers)
	}
	rows := [][]string{{"PROVIDER", "NAME", "KEY", "READY"}}
	for _, offer := range offers {
		provider, _ := infer.ProviderNamed(offer.Name)
		rows = append(rows, []string{offer.Name, offer.Label, provider.KeyVar, map[bool]string{true: "yes"}[offer.Ready]})
	}
	return printTable(rows)
}
