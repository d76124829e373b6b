package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

type gptConversation struct {
	ID             string
	ConversationID string `json:"conversation_id"`
	Title          string
	Created        moment `json:"create_time"`
	Current        string `json:"current_node"`
	Mapping        map[string]gptNode
	Claude         json.RawMessage `json:"chat_messages"`
}

type gptNode struct {
	Parent  string
	Message *struct {
		Author    struct{ Role string }
		Created   moment `json:"create_time"`
		Recipient string
		Content   struct {
			Type        string `json:"content_type"`
			Parts, Text content
		}
		Metadata struct {
			Hidden      bool `json:"is_visually_hidden_from_conversation"`
			Attachments []struct{ Name string }
			Custom      *gptCustom `json:"user_context_message_data"`
		}
	}
}

// gptCustom is the custom instructions, of which each conversation has a copy.
type gptCustom struct {
	User  string `json:"about_user_message"`
	Model string `json:"about_model_message"`
}

// gptMemory gathers what ChatGPT knew of its user. The export has it only within conversations.
type gptMemory struct {
	custom gptCustom
	asOf   time.Time
	// saved are the memories that it wrote, and marked those it wrote with outside text in view.
	saved, marked strings.Builder
}

func (r *run) chatGPT() error {
	e, err := r.openExport()
	defer e.close()
	if err != nil {
		return err
	}
	var known gptMemory
	err = eachConversation(e, func(c *gptConversation) error {
		if c.Claude != nil {
			return errors.New("this is an export of Claude; use `weft import claude`")
		}
		r.gptConversation(c, &known)
		return nil
	})
	r.profile(r.main(), "custom instructions", known.custom.User)
	r.persona(r.main(), "custom instructions", known.custom.Model)
	r.note(r.main(), "saved memories", "notes/ChatGPT memories", known.saved.String(), false)
	r.note(r.main(), "saved memories from outside", "notes/ChatGPT memories", known.marked.String(), true)
	return err
}

func (r *run) gptConversation(c *gptConversation, known *gptMemory) {
	if len(c.Mapping) == 0 {
		r.skip(unread, cmp.Or(c.Title, c.ID, "a conversation"), "it has no messages")
		return
	}
	t := r.talk(r.main(), cmp.Or(c.ConversationID, c.ID, string(c.Created)+c.Title), c.Title, c.Created)
	for _, id := range c.thread() {
		m := c.Mapping[id].Message
		if delete(c.Mapping, id); m == nil {
			continue
		}
		s := saying{id: id, role: m.Author.Role, time: m.Created, text: uncited(cmp.Or(m.Content.Parts.text, m.Content.Text.text)), quoted: m.Content.Parts.media}
		for _, file := range m.Metadata.Attachments {
			s.quoted += attached(file.Name, "")
		}
		if began := c.Created.in(r.zone); m.Metadata.Custom != nil && !began.Before(known.asOf) {
			known.custom, known.asOf = *m.Metadata.Custom, began
		}
		switch {
		case s.role == "tool":
			t.say(s)
		case m.Recipient == "bio" && s.role == "assistant" && s.text != "":
			list := &known.saved
			if t.marked {
				list = &known.marked
			}
			list.WriteString("- " + strings.Join(strings.Fields(s.text), " ") + cmp.Or(s.time, c.Created).dated(r.zone) + "\n")
			r.pass(1, "saved memories, which are in the note ChatGPT memories")
		case m.Recipient != "" && m.Recipient != "all" || m.Content.Type == "thoughts" || m.Content.Type == "reasoning_recap":
			r.pass(1, toolWork)
		case m.Metadata.Hidden || strings.HasSuffix(m.Content.Type, "_editable_context"):
			r.pass(1, "messages that ChatGPT did not show")
		default:
			t.say(s)
		}
	}
	for _, node := range c.Mapping {
		if node.Message != nil {
			r.pass(1, "earlier versions of edited or regenerated messages")
		}
	}
}

// thread lists the branch that ChatGPT showed, from its start. If its end is missing, the latest leaf stands in.
func (c *gptConversation) thread() (ids []string) {
	end := c.Current
	if _, ok := c.Mapping[end]; !ok {
		parents := map[string]bool{}
		for _, node := range c.Mapping {
			parents[node.Parent] = true
		}
		rank := func(id string) (leaf int, at time.Time) {
			if m := c.Mapping[id].Message; m != nil {
				at = m.Created.in(time.UTC)
			}
			if _, ok := c.Mapping[id]; ok && !parents[id] {
				leaf = 1
			}
			return leaf, at
		}
		end = ""
		for id := range c.Mapping {
			leaf, at := rank(id)
			bestLeaf, best := rank(end)
			if cmp.Or(leaf-bestLeaf, at.Compare(best), strings.Compare(id, end)) > 0 {
				end = id
			}
		}
	}
	for seen := map[string]bool{}; !seen[end]; end = c.Mapping[end].Parent {
		if _, ok := c.Mapping[end]; !ok {
			break
		}
		seen[end], ids = true, append(ids, end)
	}
	slices.Reverse(ids)
	return ids
}

// uncited drops the private characters in which ChatGPT wraps citations. Of an entity, the name stays.
func uncited(s string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(s, "\ue200")
		inner, after, closed := strings.Cut(rest, "\ue201")
		if !closed && out.Len() == 0 {
			return s
		} else if !closed {
			return out.String() + s
		}
		out.WriteString(before)
		var entity []string
		if list, ok := strings.CutPrefix(inner, "entity\ue202"); ok {
			_ = json.Unmarshal([]byte(list), &entity) // only its second element counts
		}
		if s = after; len(entity) > 1 {
			out.WriteString(entity[1])
		}
	}
}

// dated is what follows a fact in a note.
func (m moment) dated(zone *time.Location) string {
	if at := m.in(zone); !at.IsZero() {
		return at.In(zone).Format(" (2006-01-02)")
	}
	return ""
}
