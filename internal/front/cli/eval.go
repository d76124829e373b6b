package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/weft/internal/config"
	"example.com/weft/internal/event"
	"example.com/weft/internal/memory"
	"example.com/weft/internal/migrate"
	"example.com/weft/internal/store"
	"example.com/weft/internal/text"
)

const chatSuffix, questionsSuffix = ".chat.jsonl", ".questions.jsonl"

// A question names the messages that answer it.
type question struct {
	Question string   `json:"question"`
	Evidence []string `json:"evidence"`
	Kind     string   `json:"kind"`
}

// A grade is the mean recall of some questions, in percent.
type grade struct {
	Questions int     `json:"questions"`
	Recall    float64 `json:"recall"`
}

func (g grade) plus(share float64) grade {
	return grade{g.Questions + 1, g.Recall + (100*share-g.Recall)/float64(g.Questions+1)}
}

type evaluation struct {
	grade
	Kinds map[string]grade `json:"kinds"`
}

func (e *evaluation) String() string {
	table := fmt.Sprintf("%-28s %9s %7s", "Kind", "Questions", "Recall")
	row := func(kind string, g grade) { table += fmt.Sprintf("\n%-28s %9d %7.1f", kind, g.Questions, g.Recall) }
	for _, kind := range slices.Sorted(maps.Keys(e.Kinds)) {
		row(kind, e.Kinds[kind])
	}
	row("all", e.grade)
	return table
}

func (c *cli) memoryEval(f *memoryFlags) *cobra.Command {
	q := memory.Query{Space: memory.Owner}
	cmd := &cobra.Command{
		Use: "eval DIR", Short: "Measure how well searches find the answers to a set of questions", Args: cobra.ExactArgs(1),
		Long: `Import each NAME.chat.jsonl in DIR into a scratch home, and search it for each line of NAME.questions.jsonl:

  {"question":"Where is Ana going?","evidence":["1","7"],"kind":"multi-hop"}

A question scores the mean share of each evidence message that the hits contain.
Your settings apply; your memory is neither read nor changed.`,
	}
	addQueryFlags(cmd, &q)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := os.ReadDir(args[0])
		if err != nil {
			return err
		}
		result := &evaluation{Kinds: map[string]grade{}}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), chatSuffix); ok {
				if err := c.evaluate(cmd.Context(), filepath.Join(args[0], name), q, result); err != nil {
					return err
				}
			}
		}
		if result.Questions == 0 {
			return fmt.Errorf("%s holds no NAME%s with questions; `weft memory eval --help` shows the format", args[0], chatSuffix)
		}
		return f.print(result, result.String(), "")
	}
	return cmd
}

// evaluate adds the questions of one history to result.
func (c *cli) evaluate(ctx context.Context, name string, q memory.Query, result *evaluation) error {
	questions, err := readQuestions(name + questionsSuffix)
	if err != nil {
		return err
	}
	home, err := config.OpenHome(c.home)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "weft-eval")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for _, path := range []string{home.Config(), home.Env()} {
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(scratch, filepath.Base(path)), data, 0o600)
		}
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return c.with(Flags{Home: scratch}, func(app *App) error {
		if _, err := importChat(ctx, app, migrate.Import{Space: q.Space}, name+chatSuffix); err != nil {
			return err
		}
		said, _, err := app.Log.Said(q.Space, 0, -1)
		if err != nil {
			return err
		}
		messages := map[string]store.Message{}
		q.Now = time.Time{}
		for _, m := range said {
			if messages[m.ID] = m; m.Time.After(q.Now) {
				q.Now = m.Time // the questions follow the history
			}
		}
		for _, asked := range questions {
			q.Text = asked.Question
			hits, err := search(ctx, app, q)
			if err != nil {
				return err
			}
			found := 0.0
			for _, id := range asked.Evidence {
				if messages[id].Text == "" {
					return fmt.Errorf("%s names the message %q, which is not in %s", name+questionsSuffix, id, name+chatSuffix)
				}
				found += share(messages[id], hits) / float64(len(asked.Evidence))
			}
			if result.grade = result.plus(found); asked.Kind != "" {
				result.Kinds[asked.Kind] = result.Kinds[asked.Kind].plus(found)
			}
		}
		return nil
	})
}

// share is how much of a message the hits contain. Hits never overlap.
func share(m store.Message, hits []event.Passage) float64 {
	found := 0
	for _, hit := range hits {
		if hit.ID == m.ID && hit.Source == m.Conversation && strings.Contains(m.Text, hit.Text) {
			found += utf8.RuneCountInString(hit.Text)
		}
	}
	return float64(found) / float64(utf8.RuneCountInString(m.Text))
}

func readQuestions(path string) ([]question, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var questions []question
	for lines := json.NewDecoder(text.Reader(file)); lines.More(); {
		var q question
		if err := lines.Decode(&q); err != nil {
			return nil, fmt.Errorf("%s, question %d: %w", path, len(questions)+1, err)
		}
		if q.Question == "" || len(q.Evidence) == 0 {
			return nil, fmt.Errorf(`%s, question %d: it needs a "question" and its "evidence"`, path, len(questions)+1)
		}
		questions = append(questions, q)
	}
	return questions, nil
}
