package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/weft/internal/front/term"
	"example.com/weft/internal/skill"
	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

type skillFlags struct {
	json, yes bool
	only      []string
}

func (c *cli) skillsCommand() *cobra.Command {
	var f skillFlags
	cmd := &cobra.Command{Use: "skills", Short: "List, install and review skills", RunE: c.run(f.list)}
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
	install := &cobra.Command{
		Use: "install FOLDER|ARCHIVE|URL", Short: "Show what a skill asks for, then copy and pin it; nothing of it is run", Args: cobra.ExactArgs(1), RunE: c.run(f.install),
		Example: "  weft skills install ./my-skill\n  weft skills install https://github.com/anthropics/skills --skill pdf",
	}
	install.Flags().StringSliceVar(&f.only, "skill", nil, "of a collection, install only `NAME`")
	review := &cobra.Command{Use: "review NAME|ID", Short: "Read a draft or a changed skill, and accept it", Args: cobra.ExactArgs(1), RunE: c.run(f.review)}
	for _, sub := range []*cobra.Command{install, review} {
		sub.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	}
	cmd.AddCommand(install, review,
		&cobra.Command{Use: "list", Short: "List the skills, and what each lacks", Args: cobra.NoArgs, RunE: c.run(f.list)},
		&cobra.Command{Use: "show NAME", Short: "Print a skill's instructions", Args: cobra.ExactArgs(1), RunE: c.run(f.show)},
		&cobra.Command{Use: "remove NAME|ID", Short: "Delete a skill or a draft", Args: cobra.ExactArgs(1), RunE: c.run(removeSkill)})
	return cmd
}

func (f *skillFlags) list(_ context.Context, app *App, _ []string) error {
	skills := app.Skills.List()
	if f.json {
		return printJSON(skills)
	}
	rows := [][]string{{"NAME", "STATE", "FROM", ""}}
	for _, s := range skills {
		rows = append(rows, []string{s.Name, string(s.State), text.Line(s.Source, 30), cmp.Or(s.Problem, strings.Join(s.Notes, "; "), text.Line(s.Description, 70))})
	}
	return printTable(rows)
}

func (f *skillFlags) show(_ context.Context, app *App, args []string) error {
	s, body, err := app.Skills.Get(args[0])
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(struct {
			skill.Skill
			Instructions string `json:"instructions"`
		}{s, body})
	}
	return term.Print(describeOffer(skill.Offer{Skill: s}) + "\n" + body)
}

func removeSkill(_ context.Context, app *App, args []string) error {
	if reply, err := app.Skills.Settle(args[0], false); reply != "" {
		return cmp.Or(err, term.Print(reply))
	}
	return app.Skills.Remove(args[0])
}

// facts lays out labels and values, leaving out the empty ones.
func facts(title string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			title += fmt.Sprintf("\n  %-12s %s", pairs[i], text.Line(pairs[i+1], 2000))
		}
	}
	return title + "\n"
}

func describeOffer(o skill.Offer) string {
	some := func(names []string) string { return tool.Some(names, 600) }
	return facts(o.Name+": "+o.Description, "From", o.Source, "Licence", o.License,
		"Programs", some(o.Requires.Programs), "One of", some(o.Requires.AnyProgram), "Variables", some(o.Requires.Variables),
		"Systems", some(o.Requires.Systems), "Also needs", o.Requires.Compatibility, "Setup", some(o.Requires.Install), "Uses tools", some(o.Tools),
		"Files", some(o.Files), "Scripts", some(o.Scripts), "Names hosts", some(o.Hosts),
		"Replaces", o.Replaces, "Changes", some(o.Changes), "Notes", strings.Join(o.Notes, "; "), "Not ready", o.Problem)
}

// agreed asks for a yes, unless --yes gave it.
func agreed(ctx context.Context, yes bool, question string) (bool, error) {
	if yes {
		return true, nil
	}
	if !canAsk() {
		return false, errors.New("nothing was changed, as there is no terminal to ask on; add --yes to go ahead")
	}
	return askYes(ctx, question, false)
}

func (f *skillFlags) install(ctx context.Context, app *App, args []string) error {
	offers, discard, err := app.Skills.Fetch(ctx, args[0], f.only, app.Network.Download)
	if err != nil {
		return errors.New(app.Secrets.Redact(err.Error()))
	}
	defer discard()
	return f.offer(ctx, app, offers, "Install")
}

func (f *skillFlags) review(ctx context.Context, app *App, args []string) error {
	offer, err := app.Skills.Review(args[0])
	if err == nil && !f.json {
		err = term.Print(offer.Instructions() + "\n\nIts files are in " + offer.Dir + "\n")
	}
	if err != nil {
		return err
	}
	return f.offer(ctx, app, []skill.Offer{offer}, "Accept")
}

func (f *skillFlags) offer(ctx context.Context, app *App, offers []skill.Offer, verb string) (err error) {
	var sound []skill.Offer
	var names, shown []string
	for _, o := range offers {
		if o.State == skill.Broken {
			warn(o.Name + " is skipped: " + o.Problem)
		} else {
			sound, names, shown = append(sound, o), append(names, o.Name), append(shown, describeOffer(o))
		}
	}
	if len(sound) == 0 {
		return errors.New("no skill there can be read")
	}
	if f.json {
		err = printJSON(offers)
	} else {
		err = term.Print(strings.Join(shown, "\n") + "\nNo setup step is run. Scripts run in the sandbox, and get no variable or host that you have not allowed.")
	}
	if err != nil {
		return err
	}
	if yes, err := agreed(ctx, f.yes, verb+" "+tool.Some(names, 200)+"?"); !yes {
		return err
	}
	for _, o := range sound {
		err = errors.Join(err, app.Skills.Accept(o))
	}
	if err != nil || f.json {
		return err
	}
	return term.Print("Pinned " + tool.Some(names, 200) + ". A later change to the files needs `weft skills review`.")
}
