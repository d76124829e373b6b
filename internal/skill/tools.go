package skill

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/weft/internal/text"
	"example.com/weft/internal/tool"
)

// A Library is a tool.Source: each skill is a tool of the catalog that returns its instructions.

const prefix = "skill_"

// Prefix starts the name of each skill's tool.
func (*Library) Prefix() string { return prefix }

func toolName(skill string) string {
	return prefix + tool.Spell(skill, 64-len(prefix), func(spelled string) bool { return spelled != skill })
}

// Hint names a few skills. Descriptions are other people's text, and stay out of the prompt.
func (l *Library) Hint() string {
	var names []string
	for _, f := range l.folders() {
		names = append(names, strings.TrimPrefix(toolName(f.name), prefix))
	}
	return "Skills are how-to guides that you may follow; load one with use_tool skill_NAME, or search with find_tools: " + tool.Some(names, 300) + "."
}

// Tools returns the skills that can be read, whether or not they have what they need.
func (l *Library) Tools(context.Context) (tools []tool.Tool, problems []string) {
	var broken []string
	for _, f := range l.folders() {
		if s := read(f.files(), f.name); s.State == Broken {
			broken = append(broken, toolName(f.name))
		} else if !slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == toolName(f.name) }) {
			tools = append(tools, l.tool(f, s.Description))
		}
	}
	if len(broken) > 0 {
		problems = []string{"Broken and skipped: " + tool.Some(broken, 200) + "; `weft skills` says why."}
	}
	return tools, problems
}

// Tool returns one skill's tool.
func (l *Library) Tool(_ context.Context, name string) (tool.Tool, error) {
	var names []string
	for _, f := range l.folders() {
		if names = append(names, toolName(f.name)); toolName(f.name) == name || f.name == slug(strings.TrimPrefix(name, prefix)) {
			return l.tool(f, ""), nil
		}
	}
	return tool.Tool{}, fmt.Errorf("no skill is named %q; the nearest is %s", text.Head(name, 100), text.Nearest(name, names))
}

func (l *Library) tool(f folder, description string) tool.Tool {
	manifest := tool.Manifest{Name: toolName(f.name), Description: description, ReadOnly: true, Catalog: true, Outside: !f.builtIn, Foreign: !f.builtIn}
	return tool.NewRaw(manifest, `{"type":"object"}`, func(tool.Caller, []byte) (tool.Plan, error) {
		return tool.Plan{Summary: f.name, Run: func(context.Context, tool.Grant) (tool.Result, error) {
			s := l.load(f)
			if s.State != Ready {
				return tool.Result{}, fmt.Errorf("the skill %s cannot be used: %s. Tell the owner", s.Name, s.Problem)
			}
			if f.builtIn {
				if err := f.unpack(); err != nil {
					return tool.Result{}, err
				}
			}
			// Each agent has its own word for the skill's folder.
			body := strings.NewReplacer("{baseDir}", s.Dir, "${CLAUDE_SKILL_DIR}", s.Dir, "${HERMES_SKILL_DIR}", s.Dir).Replace(s.body)
			return tool.Result{Text: strings.Join(append([]string{"Its files are in " + s.Dir + " (read-only)."}, append(s.Notes, body)...), "\n")}, nil
		}}, nil
	})
}
