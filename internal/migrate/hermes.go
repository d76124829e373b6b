package migrate

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/weft/internal/config"
)

func (r *run) hermes() error {
	if err := r.isHome("config.yaml", "state.db", "memories", "SOUL.md"); err != nil {
		return err
	}
	c, err := r.tree(filepath.Join(r.root, "config.yaml"), yaml.Unmarshal)
	if err != nil {
		return err
	}
	r.hermesSettings(c)
	profiles := r.folders(filepath.Join(r.root, "profiles"))
	for _, dir := range profiles {
		for name, value := range r.dotenv(filepath.Join(dir, ".env")) {
			if secretName(name) {
				r.hide(name, value)
			}
		}
		if own, err := r.tree(filepath.Join(dir, "config.yaml"), yaml.Unmarshal); own.value != nil || err != nil {
			r.hideAll(own)
			r.skip(settings, r.short(dir), "a profile's own settings and keys stay behind; import its folder into another home to have them")
		}
	}
	r.settle()
	r.hermesProfile(r.main(), r.root)
	for _, dir := range profiles {
		r.hermesProfile(r.apart("hermes:"+filepath.Base(dir)), dir)
	}
	return nil
}

func (r *run) hermesSettings(c tree) {
	r.hideAll(c)
	r.variables(r.dotenv(filepath.Join(r.root, ".env")))
	env := r.setup.env
	r.timezone(cmp.Or(env["HERMES_TIMEZONE"], c.get("timezone")))
	provider, address, key := c.get("model.provider"), c.get("model.base_url"), c.at("model.api_key")
	for _, custom := range c.at("custom_providers").items() {
		if name := custom.get("name"); strings.EqualFold(strings.TrimPrefix(provider, "custom:"), name) || address != "" && custom.get("base_url") == address {
			provider, address, key = "custom", custom.get("base_url"), tree{cmp.Or(custom.get("api_key"), env[custom.get("key_env")], key.text())}
		} else {
			r.skip(settings, "provider "+name, "Weft has one custom provider, which is the one in use")
		}
	}
	if provider == "" || provider == "auto" {
		if provider = "openrouter"; address != "" && !strings.Contains(address, "openrouter.ai") {
			provider = "custom"
		}
	}
	r.provider("openai", env["OPENAI_BASE_URL"], tree{}, false)
	r.provider(provider, address, key, false)
	r.set("model", r.model(provider, c.get("model", "model.default", "model.model")))
	r.set("reasoningEffort", c.get("agent.reasoning_effort"))
	for _, name := range config.ChannelNames() {
		r.channel(name, "", strings.Split(env[strings.ToUpper(name)+"_ALLOWED_USERS"], ","))
	}
	r.serversAt(c.at("mcp_servers"), nil)
}

func (r *run) hermesProfile(at place, dir string) {
	r.personaFiles(at, dir, "SOUL.md")
	for _, name := range []string{"USER.md", "MEMORY.md"} {
		file := inFolder(filepath.Join(dir, "memories"), name)
		var list strings.Builder
		for entry := range strings.SplitSeq(r.text(notes, file)+"\n", "\n§") {
			if entry = strings.TrimSpace(entry); entry != "" {
				list.WriteString("- " + strings.ReplaceAll(strings.TrimPrefix(entry, "- "), "\n", "\n  ") + "\n")
			}
		}
		r.profile(at, r.short(file), list.String())
	}
	manifest := r.text(unread, filepath.Join(dir, "skills", ".bundled_manifest"))
	r.skillsIn(filepath.Join(dir, "skills"), func(skill string) bool { return manifest != "" && strings.Contains(manifest, ":"+hermesSum(skill)) })
	eachJob(r, filepath.Join(dir, "cron", "jobs.json"), func(h *hermesJob) { r.hermesJob(at, r.short(dir), h) })
	db := r.database(filepath.Join(dir, "state.db"))
	defer db.close()
	r.hermesHistory(at, db)
}

// hermesSum is the checksum under which Hermes lists a skill that it brought along.
func hermesSum(dir string) string {
	sum := md5.New()
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // then it matches nothing
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		sum.Write(append([]byte(filepath.FromSlash(name)), data...))
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}

type hermesJob struct {
	ID                            scalar
	Name, Prompt, Script, Deliver string
	Skills                        []string
	Enabled                       *bool
	Next                          moment `json:"next_run_at"`
	Repeat                        struct{ Times int }
	Schedule                      struct {
		Kind, Expr string
		Minutes    float64
		At         moment `json:"run_at"`
	}
	Origin struct {
		Platform string
		Chat     scalar `json:"chat_id"`
	}
}

func (r *run) hermesJob(at place, profile string, h *hermesJob) {
	j := job{id: profile + "/" + cmp.Or(string(h.ID), h.Name+h.Prompt), name: h.Name, off: h.Enabled != nil && !*h.Enabled}
	if j.Prompt = h.Prompt; len(h.Skills) > 0 {
		j.Prompt = "Use the skills " + strings.Join(h.Skills, ", ") + ".\n\n" + h.Prompt
	}
	first, _, _ := strings.Cut(h.Deliver, ",")
	channel, to, _ := strings.Cut(first, ":")
	switch channel {
	case "origin":
		channel, to = h.Origin.Platform, string(h.Origin.Chat)
	case "local":
		j.Deliver = "silent"
	}
	j.at = r.destination(at, channel, to)
	switch s := h.Schedule; s.Kind {
	case "once":
		j.At = r.instant(s.At, r.zone)
	case "interval":
		j.Every, j.anchor = int(math.Ceil(min(s.Minutes*60, 1e9))), h.Next.in(r.zone)
	case "cron":
		j.Cron = s.Expr
	default:
		j.refusal = fmt.Sprintf("Weft has no schedule of the kind %q", s.Kind)
	}
	if h.Script != "" {
		j.refusal = "it runs the script " + h.Script + ", which Weft's jobs cannot"
	} else if h.Repeat.Times > 0 && j.At == "" {
		r.advise("The job %q ended after %d runs in Hermes. In Weft it goes on until you remove it.", h.Name, h.Repeat.Times)
	}
	r.job(j)
}

func (r *run) hermesHistory(agent place, db *database) {
	sessions := map[string]map[string]string{}
	db.each("sessions", "id source user_id chat_id chat_type title started_at", "", func(row map[string]string) { sessions[row["id"]] = row })
	var t *talk
	var current string
	var done, total int64
	if db.has("messages", "id") {
		r.unreadable(unread, db.path, db.QueryRow("SELECT count(*) FROM messages").Scan(&total))
	}
	// Compaction puts a session's messages aside, and writes those that it keeps once more.
	var aside map[[16]byte]bool
	var copying, live bool
	db.each("messages", "session_id role content timestamp active compacted", "ORDER BY session_id, id", func(row map[string]string) {
		done++
		r.progress(done, total)
		session := sessions[row["session_id"]]
		if t == nil || row["session_id"] != current {
			current, aside, copying, live = row["session_id"], map[[16]byte]bool{}, false, false
			t = r.talk(r.hermesPlace(agent, session), current, session["title"], moment(session["started_at"]))
		}
		m := plainMessage{row["role"], content{text: row["content"]}, moment(row["timestamp"])}
		if parts, ok := strings.CutPrefix(m.Content.text, "\x00json:"); ok {
			m.Content = content{}
			if err := json.Unmarshal([]byte(parts), &m.Content); err != nil {
				r.skip(messages, "a message of session "+current, err)
				return
			}
		}
		same, exact := digest(m.Role, m.Content.text), digest(m.Role, m.Content.text, row["timestamp"])
		summary := strings.HasPrefix(m.Content.text, "[CONTEXT COMPACTION") || strings.HasPrefix(m.Content.text, "[CONTEXT SUMMARY]")
		// Copies that lost their times come in one stretch, around the summary.
		copying = summary || aside[same] && (copying || row["active"] == "1" && !live)
		live = live || row["active"] == "1"
		switch {
		case slices.Contains([]string{"cron", "subagent", "tool"}, session["source"]):
			r.pass(1, background)
		case summary || copying || aside[exact]:
			r.pass(1, "summaries and copies that compaction made")
		case row["active"] == "0" && row["compacted"] == "0":
			r.pass(1, "messages that you took back")
		default:
			t.say(m.saying())
			aside[same], aside[exact] = aside[same] || row["active"] == "0", true
		}
	})
}

func (r *run) hermesPlace(agent place, session map[string]string) place {
	source, kind := session["source"], session["chat_type"]
	switch {
	case source == "webhook" || source == "email":
		agent.others = true
	case kind != "" && kind != "dm" && kind != "direct" && kind != "private":
		return r.chatPlace(agent, source, cmp.Or(session["chat_id"], session["id"]), true)
	case session["user_id"] != "" && !slices.Contains([]string{"cli", "tui", "desktop", "acp"}, source):
		return r.directPlace(agent, source, session["user_id"])
	}
	return agent
}
