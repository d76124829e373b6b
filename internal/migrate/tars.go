package migrate

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weft/internal/schedule"
	"example.com/weft/internal/store"
)

func (r *run) tars() error {
	if err := r.isHome("config.json", "data", "chats", ".gemini"); err != nil {
		return err
	}
	c, err := r.tree(filepath.Join(r.root, "config.json"), json.Unmarshal)
	if err != nil {
		return err
	}
	r.tarsSettings(c)
	// Early versions kept these under .gemini.
	tops := []string{r.root, filepath.Join(r.root, ".gemini")}
	for _, top := range tops {
		for _, dir := range r.folders(filepath.Join(top, "extensions")) {
			var manifest tree
			if r.decode(filepath.Join(dir, "tars-extension.json"), &manifest.value) || r.decode(filepath.Join(dir, "gemini-extension.json"), &manifest.value) {
				r.serversAt(manifest.at("mcpServers"), strings.NewReplacer("${extensionPath}", dir, "${tarsHome}", r.root, "${/}", string(filepath.Separator)))
				r.advise("The code of Tars's extensions stays in %s.", filepath.Dir(dir))
			}
		}
	}
	r.settle()

	data := filepath.Join(r.root, "data")
	var known struct {
		Facts map[string]struct {
			Value     scalar
			UpdatedAt moment
		}
	}
	r.decode(filepath.Join(data, "memory", "facts.json"), &known)
	var facts strings.Builder
	for _, key := range slices.Sorted(maps.Keys(known.Facts)) {
		fact := known.Facts[key]
		facts.WriteString("- " + key + ": " + strings.ReplaceAll(strings.TrimSpace(string(fact.Value)), "\n", "\n  ") + fact.UpdatedAt.dated(r.zone) + "\n")
	}
	r.profile(r.main(), "data/memory/facts.json", facts.String())
	r.profileFiles(r.main(), tops[1], "GEMINI.md")
	r.memoryFolder(r.main(), filepath.Join(data, "memory", "notes"), true)
	for _, top := range tops {
		r.personaFiles(r.main(), top, "system.md")
		r.skillsIn(filepath.Join(top, "skills"), nil)
	}
	eachJob(r, filepath.Join(data, "tasks.json"), r.tarsTask)
	r.tarsObjectives(filepath.Join(data, "objectives.json"))
	r.eachFile(r.children(filepath.Join(r.root, "chats"), "*.json"), func(path string, file io.Reader) {
		t := r.talk(r.main(), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "", "")
		chat := exported{name: r.short(path), open: func() (io.ReadCloser, error) { return io.NopCloser(file), nil }}
		r.unreadable(unread, path, eachElement(r, chat, func(m *plainMessage, _ int64) error { t.say(m.saying()); return nil }))
	})
	if old := filepath.Join(tops[1], "tmp"); exists(old) {
		r.skip(unread, r.short(old), "the chats of early versions are in Gemini CLI's format, which Weft does not read")
	}
	return nil
}

func (r *run) tarsSettings(c tree) {
	r.hideAll(c)
	r.key("DISCORD_BOT_TOKEN", c.get("discordToken", "channels.discord.token"))
	variables := r.dotenv(filepath.Join(r.root, ".env"))
	if key, ok := variables["LOCAL_API_KEY"]; ok {
		variables["CUSTOM_API_KEY"] = cmp.Or(variables["CUSTOM_API_KEY"], key)
		r.hide("LOCAL_API_KEY", key)
		delete(variables, "LOCAL_API_KEY")
	}
	r.variables(variables)
	get := func(variable string, paths ...string) string { return cmp.Or(variables[variable], c.get(paths...)) }
	provider, address := cmp.Or(get("PI_PROVIDER", "piProvider"), "google"), get("PI_BASE_URL", "piBaseUrl")
	if get("INFERENCE_BACKEND", "inferenceBackend") == "llamacpp" {
		provider, address = "llamacpp", strings.TrimSuffix(strings.TrimRight(cmp.Or(get("LOCAL_INFERENCE_URL", "localInferenceUrl"), "http://localhost:8080"), "/"), "/v1")+"/v1"
	}
	r.provider(provider, address, tree{}, false)
	r.set("model", r.model(provider, get("PI_MODEL", "piModel")))
	// Repairs made unasked are for the owner to allow anew.
	mode := get("TARS_INITIATIVE_MODE", "initiative.mode")
	r.set("initiative.mode", cmp.Or(map[string]string{"safe-auto": "propose", "delegated": "propose"}[mode], mode))
	r.set("initiative.perDay", get("TARS_INITIATIVE_MAX_NOTIFICATIONS", "initiative.maxNotificationsPerDay"))
	r.set("initiative.quietFrom", get("TARS_INITIATIVE_QUIET_START", "initiative.quietHoursStart"))
	r.set("initiative.quietUntil", get("TARS_INITIATIVE_QUIET_END", "initiative.quietHoursEnd"))
	r.set("initiative.repeatHours", get("TARS_INITIATIVE_REPEAT_HOURS", "initiative.repeatAfterHours"))
	r.channel("discord", get("DISCORD_OWNER_ID", "discordOwnerId", "channels.discord.ownerId"), nil)
}

type tarsTask struct {
	ID                                    scalar
	Title, Prompt, Schedule, Mode, Source string
	Enabled                               *bool
}

func (r *run) tarsTask(t *tarsTask) {
	j := job{id: string(t.ID), name: t.Title, at: r.main(), off: t.Enabled != nil && !*t.Enabled}
	j.Prompt, j.Deliver = t.Prompt, map[string]string{"silent": "silent", "on-failure": "on_failure", "on-change": "on_change", "action-required": "on_change"}[t.Mode]
	if j.Cron = t.Schedule; !moment(t.Schedule).in(r.zone).IsZero() {
		j.Cron, j.At = "", r.instant(moment(t.Schedule), r.zone)
	}
	r.job(j)
}

func (r *run) tarsObjectives(path string) {
	var file struct {
		Objectives []struct {
			ID, Title, DesiredOutcome string
			SuccessCriteria           []string
			ReviewAt                  moment
			Enabled                   *bool
		}
	}
	r.decode(path, &file)
	for _, o := range file.Objectives {
		if o.Enabled != nil && !*o.Enabled {
			r.skip(objectives, o.Title, "it was switched off")
			continue
		}
		id, mark, fresh := r.once(objectives, cmp.Or(o.ID, o.Title), func(id string) error { _, err := r.Log.Goal(store.Objective, id); return err })
		if !fresh {
			continue
		}
		goal, err := r.Schedule.DraftObjective(schedule.ObjectiveRequest{
			Outcome: r.redact(o.Title + ": " + o.DesiredOutcome), Criteria: r.redact(strings.Join(o.SuccessCriteria, "; ")), Review: r.instant(o.ReviewAt, r.zone),
		}, store.Mandate{Space: r.Space})
		if err != nil {
			r.skip(objectives, o.Title, err)
			continue
		}
		goal.ID = id
		r.write(func() error { return r.Log.Plan(func(a store.Agenda) error { return a.SaveGoal(goal) }) })
		r.record(mark, id)
		r.count(objectives, true)
	}
}
