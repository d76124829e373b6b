package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/weft/internal/event"
	"example.com/weft/internal/front/term"
	"example.com/weft/internal/memory"
)

func addQueryFlags(cmd *cobra.Command, q *memory.Query) {
	cmd.Flags().IntVar(&q.Budget, "budget", memory.SearchBudget, "return at most `N` characters")
	cmd.Flags().BoolVar(&q.Deep, "deep", false, "have a second model read the best passages: slower, and finds more")
}

// search is Memory.Search, after any download that a deep search needs.
func search(ctx context.Context, app *App, q memory.Query) ([]event.Passage, error) {
	if q.Deep {
		app.Memory.FetchReranker(ctx, reporter())
	}
	return app.Memory.Search(ctx, q)
}

// announceDownload stands in for progress in a chat, where that would write over the prompt.
func announceDownload(app *App) {
	if app.Memory.LacksEmbedder() && app.Settings.Now().Memory.ModelDir == "" {
		fmt.Fprintln(os.Stderr, "Weft will download its search model (91 MB) while you chat; `weft config set memory.embeddings none` does without.")
	}
}

// reporter shows slow work on standard error: in place on a terminal, and
// elsewhere as a line now and then. Work that ends quickly is not shown.
func reporter() memory.Reporter {
	terminal := term.IsTerminal(os.Stderr)
	pause, start, end := 5*time.Second, "", "\n"
	if terminal {
		pause, start, end = 200*time.Millisecond, "\r", ""
	}
	var last time.Time
	unfinished := false
	return memory.Reporter{
		Progress: func(task memory.Task, done, total int64) {
			finished := done >= total
			if finished && !unfinished || !finished && unfinished && time.Since(last) < pause {
				return
			}
			last, unfinished = time.Now(), !finished
			line := fmt.Sprintf("%s%s: %d%%%s", start, task, 100*done/max(total, 1), end)
			if terminal && finished {
				line += "\n"
			}
			fmt.Fprint(os.Stderr, line)
		},
		Warn: func(err error) {
			if terminal && unfinished {
				fmt.Fprintln(os.Stderr)
			}
			unfinished = false
			warn(err.Error())
		},
	}
}
