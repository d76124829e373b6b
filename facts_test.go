package weft_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/weft"
	"example.com/weft/internal/llm/llmtest"
)

// notes returns all of the owner's Markdown.
func (r *rig) notes() (all string) {
	must(r.t, fs.WalkDir(os.DirFS(r.path("memory")), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			all += r.read("memory/" + name)
		}
		return err
	}))
	return all
}

func TestAnExtractorThatReturnsEverythingLeavesOneCopy(t *testing.T) {
	numbered := regexp.MustCompile(`^(\d+)\. \(.*?\) (?:user: )?`)
	r := newRigOn(t, llmtest.Chat(t, func(req llmtest.Request) llmtest.Response {
		if len(req.Tools) > 0 {
			return llmtest.Say("As I recall, you keep a tortoise called Zeno. I am Weft.")
		}
		type fact struct {
			Message, Fact, File string
		}
		facts := []fact{{"1", "Owns a yacht in Monaco", "profile"}}
		for line := range strings.Lines(req.System + "\n" + req.Last().Text) {
			number := "1"
			if match := numbered.FindStringSubmatch(line); match != nil {
				number, line = match[1], line[len(match[0]):]
			}
			facts = append([]fact{{number, line, "profile"}}, facts...)
		}
		answer, _ := json.Marshal(struct{ Facts []fact }{facts})
		return llmtest.Say(string(answer))
	}), weft.Options{})
	r.window(2048) // so that it compacts, and distils, all the time
	r.ask("I keep a tortoise called Zeno.")
	for i := range 50 {
		r.ask([]string{"What is my tortoise called?", "i keep a Tortoise called Zeno", "Is it time to feed Zeno?"}[i%3])
	}
	if notes := r.notes(); strings.Count(notes, "\n") != 1 || !strings.HasPrefix(notes, "- I keep a tortoise called Zeno. (") {
		t.Errorf("the notes are:\n%s", notes)
	}
	contains(t, r.lastRequest().System, "# MEMORY.md\n- I keep a tortoise called Zeno. (")
	equal(t, strings.Contains(r.lastRequest().System, "<!--"), false)
}

func TestForgettingInMidTurnReachesTheRunningConversation(t *testing.T) {
	r := newRig(t, thoughtful, weft.Options{})
	r.ask("My ex is called Bartholomew.")
	r.ask(`memory_write {"target": "MEMORY.md", "content": "- Ex: Bartholomew"}`)
	plans, result := r.answering(weft.Once, `memory_forget {"text": "bartholomew"}`)
	contains(t, plans, "MEMORY.md:1", "My ex is called Bartholomew.")
	contains(t, result, "Forgotten")
	for range 2 {
		if body := string(r.lastRequest().Body); strings.Contains(strings.ToLower(body), "bartholomew") || !strings.Contains(body, "My ex is called [forgotten].") {
			t.Errorf("the model was sent %s", body)
		}
		r.ask("and now?")
	}
	equal(t, fmt.Sprint(r.query("SELECT count(*) FROM audit_log WHERE args_json LIKE '%bartholomew%'")), "[0]")

	shown, err := r.Command(r.ctx(), &r.session, "/forget my ex")
	must(t, err)
	contains(t, shown, "My ex is called", "/forget yes")
	_, err = r.Command(r.ctx(), &r.session, "/forget yes")
	must(t, err)
	r.ask("and now?")
	equal(t, strings.Contains(string(r.lastRequest().Body), "My ex"), false)
}
