package migrate

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/config"
)

func (r *run) tarantul() error {
	if err := r.isHome("config.json", "workspace"); err != nil {
		return err
	}
	c, err := r.tree(filepath.Join(r.root, "config.json"), json.Unmarshal)
	if err != nil {
		return err
	}
	r.tarantulSettings(c)
	r.settle()

	workspace := r.workspace(c.get("agents.defaults.workspace"), "workspace")
	r.personaFiles(r.main(), workspace, "SOUL.md", "AGENTS.md", "TOOLS.md")
	r.profileFiles(r.main(), workspace, "USER.md")
	r.skillsIn(filepath.Join(workspace, "skills"), nil)
	eachJob(r, filepath.Join(r.root, "cron", "jobs.json"), func(c *clawJob) {
		at := r.main()
		// The owner's own chats get their jobs through the main chat.
		if p := c.Payload; slices.Contains(config.ChannelNames(), p.Channel) && !r.isOwner(p.Channel, string(p.To)) {
			at = r.tarantulPlace(p.Channel + ":" + string(p.To))
		}
		r.job(r.clawJob(c, at))
	})

	// A folder of memory is named like its transcript, whose first line has the true key.
	sessionKeys := map[string]string{}
	r.eachFile(r.children(filepath.Join(workspace, "sessions"), "*.jsonl"), func(path string, file io.Reader) {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		var t *talk
		eachLine(r, r.short(path), file, func(line *struct {
			plainMessage
			Type     string `json:"_type"`
			Key      string
			Created  moment `json:"created_at"`
			Metadata struct{ Title string }
		}) {
			if t == nil {
				sessionKeys[name] = cmp.Or(line.Key, tarantulKey(name))
				t = r.talk(r.tarantulPlace(sessionKeys[name]), sessionKeys[name], line.Metadata.Title, line.Created)
			}
			if line.Type != "metadata" {
				s := line.saying()
				if strings.HasPrefix(s.text, "[Runtime Context") {
					_, s.text, _ = strings.Cut(s.text, "\n\n")
				}
				t.say(s)
			}
		})
	})
	top := filepath.Join(workspace, "memory")
	r.memoryFolder(r.main(), top, false)
	r.noteFile(r.main(), inFolder(workspace, "HISTORY.md"), "notes/HISTORY.md")
	for _, dir := range r.folders(top) {
		if name := filepath.Base(dir); name == "notes" {
			r.memoryFolder(r.main(), dir, true)
		} else {
			r.memoryFolder(r.tarantulPlace(cmp.Or(sessionKeys[name], tarantulKey(name))), dir, true)
		}
	}
	return nil
}

// tarantulKey guesses a session's key from a file's name.
func tarantulKey(name string) string {
	if strings.HasPrefix(name, "api_") {
		return strings.Replace(name, "_", ":", 1)
	}
	return strings.ReplaceAll(name, "_", ":")
}

// tarantulPlace keeps each session's memory apart, as Tarantul does. The terminal's sessions share one.
func (r *run) tarantulPlace(key string) place {
	channel, rest, _ := strings.Cut(key, ":")
	id, _, _ := strings.Cut(rest, ":")
	switch {
	case channel == "cli":
		return r.main()
	case !slices.Contains(config.ChannelNames(), channel):
		return r.apart("tarantul:" + key)
	case !r.isOwner(channel, id):
		return r.chatPlace(r.main(), channel, id, isGroup(channel, id))
	}
	name := "tarantul:" + channel + ":" + id
	if !slices.Contains(r.Mine, name) {
		r.advise("Your own %s chat had a memory of its own, and keeps it. Import with `--mine %s` to have it recalled in your chats.", channel, name)
	}
	return r.apart(name)
}

func (r *run) tarantulSettings(c tree) {
	r.hideAll(c)
	defaults, providers := c.at("agents.defaults"), c.at("providers")
	provider, model := defaults.get("provider"), defaults.get("model")
	if provider == "" || provider == "auto" {
		// It goes by the model's name if that provider is set up, and else takes one that is.
		prefix, _, _ := strings.Cut(model, "/")
		ready := slices.DeleteFunc(providers.keys(), func(name string) bool { return providers.member(name).get("apiKey", "apiBase") == "" })
		if provider = prefix; len(ready) > 0 && providers.member(prefix).get("apiKey", "apiBase") == "" {
			provider = ready[0]
			for hint, name := range map[string]string{"claude": "anthropic", "gpt": "openai", "gemini": "gemini", "deepseek": "deepseek"} {
				if strings.HasPrefix(model, hint) && slices.Contains(ready, name) {
					provider = name
				}
			}
		}
	}
	for _, name := range providers.keys() {
		r.provider(name, providers.member(name).get("apiBase"), providers.member(name).at("apiKey"), false)
	}
	r.set("model", r.model(provider, model))
	// Tarantul writes its own defaults out, and those are not the owner's choice.
	if zone := defaults.get("timezone"); zone != "UTC" {
		r.timezone(zone)
	}
	r.setup.zone = cmp.Or(r.setup.zone, "UTC")
	for _, s := range [][3]string{{"temperature", "temperature", "0.1"}, {"maxTokens", "maxTokens", "8192"}, {"maxToolIterations", "maxSteps", "200"}, {"reasoningEffort", "reasoningEffort", ""}} {
		if value := defaults.get(s[0]); value != s[2] {
			r.set(s[1], value)
		}
	}
	if search := c.at("tools.web.search"); search.get("provider") != "" && search.get("provider") != "duckduckgo" {
		r.set("search.provider", search.get("provider"))
		r.set("search.baseUrl", search.get("baseUrl"))
		r.keyAt(strings.ToUpper(search.get("provider"))+"_API_KEY", search.at("apiKey"))
	}
	r.channelsAt(c.at("channels"), nil)
	r.serversAt(c.at("tools.mcpServers"), nil)
}
