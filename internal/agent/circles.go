package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"example.com/weft/internal/event"
	"example.com/weft/internal/llm"
	"example.com/weft/internal/text"
)

const (
	maxLaps     = 3 // identical rounds of calls and results
	maxLap      = 4 // steps in a round
	maxFailures = 8 // steps in a row in which nothing worked
)

// circles notices a turn that makes no progress. A call that is repeated with
// other work in between, or that gives a new result, is progress.
type circles struct {
	steps    [][sha256.Size]byte
	failures int
}

func (c *circles) check(calls []llm.ToolCall, results []event.ToolResult) error {
	hash := sha256.New()
	for i, call := range calls {
		fmt.Fprintln(hash, call.Name, call.Arguments, results[i].Text)
		for _, image := range results[i].Images {
			hash.Write(image.Data)
		}
	}
	c.steps = append(c.steps, [sha256.Size]byte(hash.Sum(nil)))
	last := results[len(results)-1]
	for lap := 1; lap <= maxLap && lap*maxLaps <= len(c.steps); lap++ {
		if recent := c.steps[len(c.steps)-lap*maxLaps:]; slices.Equal(recent[lap:], recent[:len(recent)-lap]) {
			return fmt.Errorf("Stopped: the model was going round in circles, calling %s with the same arguments and result %d times. Tell it what to try instead", last.Tool, maxLaps)
		}
	}
	if c.failures++; slices.ContainsFunc(results, func(r event.ToolResult) bool { return !r.Failed }) {
		c.failures = 0
	}
	if c.failures == maxFailures {
		return fmt.Errorf("Stopped: the model's tool calls failed %d times in a row, the last with: %s", maxFailures, text.Line(last.Text, 200))
	}
	return nil
}
