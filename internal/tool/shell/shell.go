// Package shell lets the model run commands.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/weft/internal/tool"
)

type args struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty" jsonschema:"seconds, default 60" range:"1 600"`
	Writes  string `json:"writes,omitempty" jsonschema:"a folder outside the workspace to change"`
}

// Tool returns exec.
func Tool() tool.Tool {
	manifest := tool.Manifest{Name: "exec", Description: "Run a shell command in the workspace. Use $TMPDIR, not /tmp.", Needs: tool.RunCommands | tool.WriteFiles, Outside: true}
	return tool.New(manifest, func(_ tool.Caller, a args) (tool.Plan, error) {
		if strings.TrimSpace(a.Command) == "" {
			return tool.Plan{}, errors.New("the command is empty")
		}
		return tool.Plan{Summary: a.Command, Command: a.Command, Path: a.Writes, Write: a.Writes != "", Run: a.run}, nil
	})
}

func (a args) run(ctx context.Context, grant tool.Grant) (tool.Result, error) {
	seconds := cmp.Or(a.Timeout, 60)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(seconds)*time.Second, fmt.Errorf("killed after %d s", seconds))
	defer cancel()
	var output capture
	code, err := grant.Launch(ctx, &output)
	result := tool.Result{Text: output.String(), Failed: code != 0}
	if code != 0 {
		result.Text = strings.TrimSpace(fmt.Sprintf("%s\nExit code %d", strings.TrimRight(result.Text, "\n"), code))
	}
	if code != 0 && strings.Contains(strings.ToLower(result.Text), "permission denied") {
		result.Text += "\n[In the sandbox only the workspace, $HOME and $TMPDIR are open. To use another folder, name it in writes.]"
	}
	return result, err
}

// keep is how much of each end of a command's output is kept.
const keep = 512 << 10

// A capture holds the start and the end of any amount of output.
type capture struct {
	head, tail []byte
	total      int
}

func (c *capture) Write(p []byte) (int, error) {
	c.total += len(p)
	room := min(keep-len(c.head), len(p))
	c.head, c.tail = append(c.head, p[:room]...), append(c.tail, p[room:]...)
	if len(c.tail) > 2*keep {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-keep:])]
	}
	return len(p), nil
}

func (c *capture) String() string {
	if lost := c.total - len(c.head) - len(c.tail); lost > 0 {
		return fmt.Sprintf("%s\n[%d bytes were not kept; send such output to a file]\n%s", c.head, lost, c.tail)
	}
	return string(c.head) + string(c.tail)
}
