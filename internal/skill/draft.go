package skill

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/event"
	"example.com/weft/internal/tool"
)

const (
	drafted = "drafted by the agent"
	// maxDraft keeps a draft short enough for the owner to read it whole.
	maxDraft  = 12 << 10
	maxDrafts = 50
)

func (l *Library) draftsDir() string { return filepath.Join(l.Home.Skills(), ".drafts") }

// drafts are in folders named ID.NAME.
func (l *Library) drafts() (found []Skill) {
	entries, _ := os.ReadDir(l.draftsDir()) // there may be none
	for _, entry := range entries {
		if id, name, ok := strings.Cut(entry.Name(), "."); ok && id != "" {
			dir := filepath.Join(l.draftsDir(), entry.Name())
			s := read(os.DirFS(dir), name)
			s.ID, s.Dir, s.Source, s.State, s.Problem = id, dir, drafted, Draft, "waits for your yes: `weft skills review "+id+"`"
			found = append(found, s)
		}
	}
	return found
}

func (l *Library) draft(idOrName string) (Skill, bool) {
	for _, s := range l.drafts() {
		if strings.EqualFold(s.ID, idOrName) || s.Name == idOrName {
			return s, true
		}
	}
	return Skill{}, false
}

// Settle has the owner's word on the draft with this ID. The reply is empty if there is none.
func (l *Library) Settle(id string, confirm bool) (reply string, err error) {
	draft, ok := l.draft(id)
	if !ok || !strings.EqualFold(draft.ID, id) {
		return "", nil
	}
	if !confirm {
		return "Removed the draft of " + draft.Name + ".", os.RemoveAll(draft.Dir)
	}
	offer, err := l.Review(draft.ID)
	if err == nil {
		err = l.Accept(offer)
	}
	return "The skill " + draft.Name + " is active.", err
}

type draftArgs struct {
	Name         string            `json:"name" jsonschema:"lower-case words with hyphens"`
	Description  string            `json:"description" jsonschema:"what it does and when to use it"`
	Instructions string            `json:"instructions" jsonschema:"Markdown"`
	Programs     []string          `json:"programs,omitempty" jsonschema:"that must be installed"`
	Files        map[string]string `json:"files,omitempty" jsonschema:"content by path, such as scripts/run.sh"`
}

// DraftTool returns draft_skill, by which the agent proposes a skill.
func (l *Library) DraftTool() tool.Tool {
	manifest := tool.Manifest{Name: "draft_skill", Description: "Save a procedure that worked as a new skill, for the owner to confirm.", Catalog: true}
	return tool.New(manifest, func(caller tool.Caller, a draftArgs) (tool.Plan, error) {
		if caller.Ephemeral {
			return tool.Plan{}, errors.New("this conversation is ephemeral, so nothing of it is kept")
		}
		return tool.Plan{Summary: a.Name, Run: func(context.Context, tool.Grant) (tool.Result, error) { return l.saveDraft(a) }}, nil
	})
}

// files spells a draft out, and gives all of its text for the owner to read.
func (a draftArgs) files() (files map[string]string, shown string, err error) {
	if a.Name == "" || a.Name != slug(a.Name) {
		return nil, "", fmt.Errorf("a name is lower-case words with hyphens, such as %q", slug(a.Name))
	}
	if strings.TrimSpace(a.Description) == "" || len(a.Description) > maxDescription || strings.TrimSpace(a.Instructions) == "" {
		return nil, "", fmt.Errorf("a skill needs instructions, and a description of at most %d characters", maxDescription)
	}
	description, _ := json.Marshal(a.Description) // strings always encode, and JSON is YAML
	header := fmt.Sprintf("name: %s\ndescription: %s\n", a.Name, description)
	if len(a.Programs) > 0 {
		programs, _ := json.Marshal(a.Programs)
		header += fmt.Sprintf("metadata: {\"weft\": {\"requires\": {\"bins\": %s}}}\n", programs)
	}
	shown = "---\n" + header + "---\n" + strings.TrimSpace(a.Instructions) + "\n"
	files = map[string]string{mainFile: shown}
	for _, name := range slices.Sorted(maps.Keys(a.Files)) {
		if !filepath.IsLocal(name) || strings.EqualFold(filepath.Clean(name), mainFile) {
			return nil, "", fmt.Errorf("%q must be a path inside the skill's folder, other than SKILL.md", name)
		}
		files[name], shown = a.Files[name], shown+"\n"+name+":\n"+a.Files[name]+"\n"
	}
	if len(shown) > maxDraft {
		return nil, "", fmt.Errorf("a draft has at most %d KiB, so that the owner can read it", maxDraft>>10)
	}
	return files, shown, nil
}

func (l *Library) saveDraft(a draftArgs) (tool.Result, error) {
	files, shown, err := a.files()
	if err != nil {
		return tool.Result{}, err
	}
	if old, ok := l.draft(a.Name); ok {
		err = os.RemoveAll(old.Dir)
	} else if len(l.drafts()) >= maxDrafts {
		err = fmt.Errorf("%d drafts wait for the owner already", maxDrafts)
	}
	if err = errors.Join(err, os.MkdirAll(l.draftsDir(), 0o700)); err != nil {
		return tool.Result{}, err
	}
	root, err := os.OpenRoot(l.draftsDir())
	if err != nil {
		return tool.Result{}, err
	}
	defer root.Close()
	id := fmt.Sprintf("%.5x", sha256.Sum256([]byte(shown)))
	for name, content := range files {
		err = errors.Join(err, disk.Replace(root, filepath.Join("."+id, name), []byte(content), 0o700))
	}
	if err == nil {
		err = root.Rename("."+id, id+"."+a.Name)
	}
	if err != nil {
		return tool.Result{}, errors.Join(err, root.RemoveAll("."+id))
	}
	act := "adds the skill " + a.Name
	if _, err := l.find(a.Name); err == nil {
		act = "replaces the skill " + a.Name + " with"
	}
	return tool.Result{
		Text: "Drafted. It is not active until the owner confirms it; they are being shown it.",
		Held: []event.Held{{ID: id, Note: fmt.Sprintf("Held for your yes. /confirm %s %s:\n%s", id, act, shown)}},
	}, nil
}
