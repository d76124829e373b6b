package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/weft/internal/text"
)

type claudeConversation struct {
	UUID, Name string
	Created    moment `json:"created_at"`
	Project    string `json:"project_uuid"`
	Messages   []struct {
		UUID, Sender, Text string
		Created            moment `json:"created_at"`
		Content            content
		Attachments, Files []struct {
			Name    string `json:"file_name"`
			Content string `json:"extracted_content"`
		}
	} `json:"chat_messages"`
	ChatGPT json.RawMessage `json:"mapping"`
}

type claudeProject struct {
	UUID, Name, Description string
	Created                 moment `json:"created_at"`
	Prompt                  string `json:"prompt_template"`
	Starter                 bool   `json:"is_starter_project"`
	Docs                    []struct{ UUID, Filename, Content string }
}

type claudeMemory struct {
	Conversations string            `json:"conversations_memory"`
	Projects      map[string]string `json:"project_memories"`
}

func (r *run) claude() error {
	e, err := r.openExport()
	defer e.close()
	if err != nil {
		return err
	}
	// Claude keeps each project's memory apart.
	names := r.claudeProjects(e)
	project := func(uuid string) place {
		if uuid == "" {
			return r.main()
		}
		return r.apart("claude:" + cmp.Or(names[uuid], uuid))
	}
	eachRecord(e, "memories", func(m *claudeMemory) {
		r.profile(r.main(), "memories.json", m.Conversations)
		for _, uuid := range slices.Sorted(maps.Keys(m.Projects)) {
			r.profile(project(uuid), "memories.json "+uuid, m.Projects[uuid])
		}
	})
	eachRecord(e, "projects", func(p *claudeProject) {
		if p.Starter {
			r.skip(notes, p.Name, "it is Claude's own example project")
			return
		}
		at := project(p.UUID)
		r.note(at, p.UUID, "notes/"+segment(p.Name), p.Description+"\n\n"+p.Prompt, false)
		for _, doc := range p.Docs {
			r.note(at, p.UUID+doc.UUID+doc.Filename, "notes/"+segment(p.Name)+"/"+segment(doc.Filename), doc.Content, true)
		}
	})
	return eachConversation(e, func(c *claudeConversation) error {
		if c.ChatGPT != nil {
			return errors.New("this is an export of ChatGPT; use `weft import chatgpt`")
		} else if len(c.Messages) == 0 {
			r.skip(unread, cmp.Or(c.Name, c.UUID, "a conversation"), "it has no messages")
			return nil
		}
		t := r.talk(project(c.Project), cmp.Or(c.UUID, string(c.Created)+c.Name), c.Name, c.Created)
		for _, m := range c.Messages {
			// Where there is both, text also holds thinking and placeholders for tools.
			s := saying{id: m.UUID, role: m.Sender, time: m.Created, text: cmp.Or(m.Content.text, m.Text)}
			for _, file := range slices.Concat(m.Attachments, m.Files) {
				if file.Content != "" || !strings.Contains(s.quoted, strings.TrimSpace(attached(file.Name, ""))) {
					s.quoted += attached(file.Name, file.Content)
				}
			}
			t.marked = t.marked || m.Content.tools
			t.say(s)
		}
		return nil
	})
}

// claudeProjects names the projects' spaces. Of two with one name, the older keeps it.
func (r *run) claudeProjects(e *export) map[string]string {
	var projects []claudeProject
	quiet := *e
	quiet.r = r.start(r.ctx, r.kind) // faults are reported when the projects are imported
	eachRecord(&quiet, "projects", func(p *claudeProject) {
		projects = append(projects, claudeProject{UUID: p.UUID, Name: p.Name, Created: p.Created})
	})
	slices.SortFunc(projects, func(a, b claudeProject) int {
		return cmp.Or(a.Created.in(time.UTC).Compare(b.Created.in(time.UTC)), strings.Compare(a.UUID, b.UUID))
	})
	names, taken := map[string]string{}, map[string]bool{"": true}
	for _, p := range projects {
		name := slug(p.Name)
		if taken[name] {
			name = slug(name + " " + p.UUID)
		}
		names[p.UUID], taken[name] = name, true
	}
	return names
}

// eachRecord reads NAME.json and the files of the folder NAME. Each holds one record or a list.
func eachRecord[T any](e *export, name string, visit func(*T)) {
	for _, f := range e.files {
		if !f.is(name) && path.Base(path.Dir(f.name)) != name {
			continue
		}
		open := f.open
		f.open = func() (io.ReadCloser, error) {
			file, err := open()
			if err != nil {
				return nil, err
			}
			rest, start := text.Reader(file), make([]byte, 256)
			n, _ := io.ReadFull(rest, start) // the decoder meets the same error
			if rest = io.MultiReader(bytes.NewReader(start[:n]), rest); bytes.HasPrefix(bytes.TrimSpace(start[:n]), []byte("{")) {
				rest = io.MultiReader(strings.NewReader("["), rest, strings.NewReader("]"))
			}
			return struct {
				io.Reader
				io.Closer
			}{rest, file}, nil
		}
		if err := eachElement(e.r, f, func(record *T, _ int64) error { visit(record); return nil }); err != nil {
			e.r.skip(unread, f.name, err)
		}
	}
}
