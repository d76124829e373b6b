package skill

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func readText(content string) Skill {
	return read(fstest.MapFS{"skill.md": {Data: []byte(content)}}, "")
}

func TestEachAgentsMetadataGivesTheSameNeeds(t *testing.T) {
	const needs = `{"os": ["darwin", "linux"], "requires": {"bins": ["gh"], "env": ["TOKEN"]}}`
	want := Needs{Programs: []string{"gh"}, Variables: []string{"TOKEN"}, Systems: []string{"darwin", "linux"}}
	for _, header := range []string{
		`metadata: {"tarantul": ` + needs + `}`,
		`metadata: {"nanobot":` + needs + `}`,
		`metadata: '{"clawdbot": ` + needs + `}'`,
		"metadata:\n  {\n    \"openclaw\":\n      " + needs + ",\n  }",
		"metadata:\n  clawdis: '" + needs + "'",
		"metadata:\n  openclaw:\n    os: [linux, darwin]\n    requires:\n      bins: gh\n      env:\n        - TOKEN",
		"platforms: [macos, Linux]\nprerequisites:\n  commands: [gh]\nrequired_environment_variables:\n  - name: TOKEN\n  - {name: EXTRA, optional: true}\nmetadata:\n  hermes: {tags: [x]}",
	} {
		for _, description := range []string{"Plain.", "Use when: it is not YAML"} {
			if s := readText("---\nname: x\ndescription: " + description + "\n" + header + "\n---\n"); !reflect.DeepEqual(s.Requires, want) || s.Description != description {
				t.Errorf("%s\ngave %+v", header, s)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nname: café\ndescription: >\n  Two\n  lines.\n---\n# Steps\n\n---\nMore.\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := Skill{Name: "café", Description: "Two lines.", State: Ready, body: "# Steps\n\n---\nMore."}
	for _, content := range []string{clean, wide, "\ufeff" + clean, "\n\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.NewReplacer("name: café", "Name: Café", "description", "DESCRIPTION").Replace(clean), strings.Replace(clean, "---\n", "--- \n", 2), strings.ReplaceAll(clean, "  ", "\t")} {
		if got := readText(content); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", content, got)
		}
	}
}

func TestBrokenSkillsSayWhy(t *testing.T) {
	for content, want := range map[string]string{
		"":                         "empty",
		"# Title":                  "does not start with front matter",
		"---\ndescription: x\n":    "no closing",
		"---\nname: x\n---\n":      "no description",
		strings.Repeat("x", 2<<20): "over 1 MiB",
		"---\ndescription: x\nmetadata: {a: [}\n---\n":       "metadata in SKILL.md is not valid yaml",
		"---\n" + strings.Repeat("a: b\n", 20_000) + "---\n": "over 64 KiB",
	} {
		if s := readText(content); s.State != Broken || !strings.Contains(s.Problem, want) {
			t.Errorf("%.40q gave %s: %s", content, s.State, s.Problem)
		}
	}
}

func TestADraftReadsBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"a", "é", ": ", "\n", "---", "\"", "#", "metadata: {", "\\", "<", "😀"})
		a := draftArgs{Name: "x", Description: "d" + strings.Join(rapid.SliceOfN(piece, 0, 20).Draw(t, "description"), ""), Instructions: "Do it.", Programs: []string{"wc"}}
		files, _, err := a.files()
		if s := readText(files[mainFile]); err != nil || s.Description != strings.Join(strings.Fields(a.Description), " ") || s.body != "Do it." || len(s.Requires.Programs) != 1 {
			t.Fatalf("%v: %+v", err, s)
		}
	})
}

func TestGitAddresses(t *testing.T) {
	for source, want := range map[string]string{
		"https://github.com/a/b/tree/main/skills/pdf": "https://github.com/a/b main skills/pdf",
		"https://github.com/a/b/blob/v1/pdf/SKILL.md": "https://github.com/a/b v1 pdf/",
		"git@example.com:a/b.git#v2":                  "git@example.com:a/b.git v2 ",
	} {
		if address, ref, below := gitAddress(source); address+" "+ref+" "+below != want {
			t.Error(source, address, ref, below)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("---\nname: x\ndescription: a: b\nmetadata: &a {openclaw: *a, requires: {bins: [x]}, install: [{url: u}]}\n---\nbody")
	f.Fuzz(func(t *testing.T, content string) {
		s := readText(content)
		if _, err := json.Marshal(s); err != nil || (s.State == Broken) != (s.Problem != "") || s.State == Ready && s.Description == "" || strings.ContainsAny(s.Name, `/\.`) {
			t.Errorf("%+v", s)
		}
	})
}
