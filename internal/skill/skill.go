// Package skill reads, installs and offers skills in the Agent Skills format:
// a folder whose SKILL.md says how to do something, with the files it needs.
package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"example.com/weft/internal/disk"
	"example.com/weft/internal/text"
)

// A State says whether a skill can be used.
type State string

// The states.
const (
	Ready State = "ready"
	// Missing lacks a program, a variable or the right system.
	Missing State = "missing"
	// Changed differs from what was installed, and waits for review.
	Changed State = "changed"
	// Draft was written by the agent, and waits for the owner's yes.
	Draft  State = "draft"
	Broken State = "broken"
)

// The sources of skills that were not installed from somewhere.
const (
	BuiltIn = "built-in"
	Own     = "yours"
)

// A Skill is what is known of one without its instructions.
type Skill struct {
	// Name is that of its folder.
	Name        string `json:"name"`
	Description string `json:"description"`
	State       State  `json:"state"`
	// Problem says why it is not ready, and Notes what else the owner should know.
	Problem string   `json:"problem,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Source is BuiltIn, Own, or where it was installed from.
	Source   string `json:"source"`
	Dir      string `json:"dir"`
	Requires Needs  `json:"requires,omitzero"`
	// Tools are those that it says it uses. Saying so grants nothing.
	Tools   []string `json:"allowedTools,omitempty"`
	License string   `json:"license,omitempty"`
	// ID confirms a draft.
	ID string `json:"id,omitempty"`

	body string
}

// Needs are what a skill cannot work without.
type Needs struct {
	Programs []string `json:"programs,omitempty"`
	// AnyProgram is met by one of its programs.
	AnyProgram []string `json:"anyProgram,omitempty"`
	Variables  []string `json:"variables,omitempty"`
	Systems    []string `json:"systems,omitempty"`
	// Compatibility and Install are the author's words. Weft acts on neither.
	Compatibility string   `json:"compatibility,omitempty"`
	Install       []string `json:"install,omitempty"`
}

const (
	mainFile       = "SKILL.md"
	maxFile        = 1 << 20
	maxHeader      = 64 << 10
	maxDescription = 1024
)

// mainIn returns the name of a folder's SKILL.md in whatever letter case, or "".
func mainIn(entries []fs.DirEntry) string {
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), mainFile) && !entry.IsDir() {
			return entry.Name()
		}
	}
	return ""
}

// read loads the skill at the top of folder. One that cannot be read is Broken.
func read(folder fs.FS, name string) Skill {
	s := Skill{Name: name, State: Ready}
	data, err := readMain(folder)
	if err == nil {
		err = s.parse(data)
	}
	if err != nil {
		s.State, s.Problem = Broken, err.Error()
	}
	return s
}

func readMain(folder fs.FS) ([]byte, error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, err
	}
	name := cmp.Or(mainIn(entries), mainFile)
	info, err := fs.Stat(folder, name)
	if err == nil {
		err = disk.Plain(info)
	}
	if err != nil {
		return nil, err
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, errors.New("SKILL.md is over 1 MiB; move the details into files beside it")
	}
	return data, err
}

func (s *Skill) parse(data []byte) error {
	header, body, err := split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.Decode(data)))
	if err != nil {
		return err
	}
	top, err := parseHeader(header)
	if err != nil {
		return err
	}
	s.body, s.License = strings.TrimSpace(body), text.Line(top.get("license").text(), 200)
	if s.Description = strings.Join(strings.Fields(top.get("description").text()), " "); s.Description == "" {
		return errors.New("the front matter of SKILL.md has no description, by which the skill would be found")
	}
	if utf8.RuneCountInString(s.Description) > maxDescription {
		s.Description = string([]rune(s.Description)[:maxDescription]) + "…"
		s.Notes = append(s.Notes, fmt.Sprintf("its description is cut to %d characters", maxDescription))
	}
	if declared := slug(top.get("name").text()); s.Name == "" {
		s.Name = declared
	}
	if s.Tools = top.get("allowed-tools").list(); len(s.Tools) == 1 && !strings.Contains(s.Tools[0], "(") {
		s.Tools = strings.Fields(s.Tools[0])
	}
	s.Requires = needsOf(top)
	return nil
}

// split parts the front matter from the instructions.
func split(content string) (header, body string, err error) {
	first, rest, _ := strings.Cut(strings.TrimLeft(content, " \t\n\ufeff"), "\n")
	if first == "" {
		return "", "", errors.New("SKILL.md is empty")
	}
	if strings.TrimSpace(first) != "---" {
		return "", "", errors.New("SKILL.md does not start with front matter: a line ---, a name, a description and another ---")
	}
	at := 0
	for line := range strings.Lines(rest) {
		if at > maxHeader {
			return "", "", errors.New("the front matter of SKILL.md is over 64 KiB, or has no closing ---")
		}
		if strings.TrimRight(line, " \t\n") == "---" {
			return rest[:at], rest[at+len(line):], nil
		}
		at += len(line)
	}
	return "", "", errors.New("the front matter of SKILL.md has no closing ---")
}

// parseHeader reads YAML. People often leave a colon or a bracket unquoted in
// a line of prose, which other agents accept; so if the whole is not YAML, each
// key is read alone, and prose is taken as it stands.
func parseHeader(header string) (node, error) {
	var doc yaml.Node
	strict := yaml.Unmarshal([]byte("\n"+header), &doc) // so that lines count as in the file
	if strict == nil && len(doc.Content) == 1 && doc.Content[0].Kind == yaml.MappingNode {
		return node{doc.Content[0]}, nil
	}
	top := &yaml.Node{Kind: yaml.MappingNode}
	for _, entry := range entries(header) {
		key, value, _ := strings.Cut(entry, ":")
		var one yaml.Node
		if yaml.Unmarshal([]byte(entry), &one) == nil && len(one.Content) == 1 && one.Content[0].Kind == yaml.MappingNode {
			top.Content = append(top.Content, one.Content[0].Content...)
			continue
		}
		if text.SameKey(key, "metadata") && strict != nil { // what it requires must not be lost
			return node{}, fmt.Errorf("the metadata in SKILL.md is not valid %w", strict)
		}
		value = strings.Trim(strings.TrimLeft(value, " >|-\n"), " \n\"'")
		top.Content = append(top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Value: value})
	}
	if strict != nil && (node{top}).get("description").text() == "" {
		return node{}, fmt.Errorf("the front matter of SKILL.md is not valid %w", strict)
	}
	return node{top}, nil
}

// entries cuts a header before each line that starts with a key.
func entries(header string) (found []string) {
	start, at := 0, 0
	for line := range strings.Lines(header) {
		key, _, ok := strings.Cut(line, ":")
		if ok && at > 0 && key != "" && !strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' && r != '_' }) {
			found, start = append(found, header[start:at]), at
		}
		at += len(line)
	}
	return append(found, header[start:])
}

// needsOf gathers requirements from wherever each agent's authors put them.
func needsOf(top node) (n Needs) {
	metadata := top.get("metadata").unquoted()
	places := []node{top, metadata}
	for _, agent := range strings.Fields("weft openclaw clawdbot clawdis moltbot hermes tarantul nanobot") {
		places = append(places, metadata.get(agent).unquoted())
	}
	for _, at := range places {
		requires, prerequisites := at.get("requires"), at.get("prerequisites")
		n.Programs = slices.Concat(n.Programs, requires.get("bins").list(), prerequisites.get("commands").list())
		n.AnyProgram = append(n.AnyProgram, requires.get("anyBins").list()...)
		n.Variables = slices.Concat(n.Variables, requires.get("env").list(), prerequisites.get("env_vars").list(), at.get("required_environment_variables").list())
		for _, system := range slices.Concat(at.get("os").list(), at.get("platforms").list()) {
			// Elsewhere "platforms" lists agents or social networks, which are no systems.
			known := map[string]string{"linux": "linux", "darwin": "darwin", "macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "windows", "win32": "windows"}
			if system = known[strings.ToLower(system)]; system != "" {
				n.Systems = append(n.Systems, system)
			}
		}
		for _, step := range at.get("install").items() {
			what := cmp.Or(step.get("formula").text(), step.get("package").text(), step.get("module").text(), step.get("url").text(), step.get("label").text())
			if what != "" {
				n.Install = append(n.Install, text.Line(step.get("kind").text()+" "+what, 200))
			}
		}
	}
	for _, list := range []*[]string{&n.Programs, &n.AnyProgram, &n.Variables, &n.Systems} {
		set := map[string]bool{}
		for _, item := range *list {
			set[item] = true
		}
		*list = slices.Sorted(maps.Keys(set))
	}
	n.Compatibility = text.Line(top.get("compatibility").text(), 500)
	return n
}

// slug spells a name as the format wants it: lower case, with single hyphens between words.
func slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.TrimSuffix(text.Head(strings.Join(words, "-"), 64), "-")
}
