package migrate

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/titanous/json5"
)

func (r *run) openClaw() error {
	names := []string{"openclaw.json", "clawdbot.json", "moltbot.json"}
	if err := r.isHome(append(names, "workspace", "agents", "cron", "state")...); err != nil {
		return err
	}
	at := slices.IndexFunc(names, func(name string) bool { return exists(filepath.Join(r.root, name)) })
	c, err := r.clawConfig(filepath.Join(r.root, names[max(at, 0)]), 0)
	if err != nil {
		return err
	}
	state := r.database(filepath.Join(r.root, "state", "openclaw.sqlite"))
	defer state.close()
	entries, first := r.clawAgents(c)
	ids := slices.Sorted(maps.Keys(entries))
	histories := map[string]*database{}
	for _, id := range ids {
		histories[id] = r.database(filepath.Join(r.root, "agents", id, "agent", "openclaw-agent.sqlite"))
		defer histories[id].close()
		r.clawCredentials(id, histories[id], id == first)
	}
	state.each("config_machine_state", "value_json", "WHERE state_key = 'authProfiles.store'", func(row map[string]string) { r.clawProfiles(row["value_json"], true) })
	r.clawSettings(c, entries[first])
	r.settle()

	// Agents that share a workspace share its memory.
	places, workspaces := map[string]place{}, map[string]place{}
	for _, id := range slices.Insert(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == first }), 0, first) {
		named, usual := entries[id].get("workspace"), "workspace-"+id
		if id == first {
			named, usual = cmp.Or(named, c.get("agents.defaults.workspace", "agent.workspace")), "workspace"
		}
		dir := r.workspace(named, usual)
		if _, shared := workspaces[dir]; !shared {
			if workspaces[dir] = r.main(); id != first {
				workspaces[dir] = r.apart("openclaw:" + id)
			}
			r.clawWorkspace(workspaces[dir], dir)
		}
		places[id] = workspaces[dir]
	}
	r.skillsIn(filepath.Join(r.root, "skills"), nil)
	r.clawJobs(state, func(id string) place {
		if at, ok := places[cmp.Or(id, first)]; ok {
			return at
		}
		return r.apart("openclaw:" + id)
	})
	for _, id := range ids {
		r.clawHistory(places[id], filepath.Join(r.root, "agents", id, "sessions"), histories[id])
	}
	return nil
}

// clawConfig reads JSON5, with the files that it names under $include.
func (r *run) clawConfig(path string, depth int) (tree, error) {
	t, err := r.tree(path, json5.Unmarshal)
	var include func(t tree) any
	include = func(t tree) any {
		members, ok := t.value.(map[string]any)
		if !ok {
			return t.value
		}
		for name, value := range members {
			members[name] = include(tree{value})
		}
		var parts []tree
		for _, name := range t.member("$include").list() {
			if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(path), name)
			}
			if r.setup.included++; !exists(name) || depth >= 10 || r.setup.included > 1000 {
				r.skip(unread, name, "this included file is missing, or includes itself")
				continue
			}
			part, failure := r.clawConfig(name, depth+1)
			parts, err = append(parts, part), cmp.Or(err, failure)
		}
		return merged(append(parts, t)...)
	}
	t = tree{include(t)}
	return t, err
}

// clawAgents finds the agents in the settings and on disk, and the default one.
func (r *run) clawAgents(c tree) (entries map[string]tree, first string) {
	entries = map[string]tree{}
	for _, id := range c.at("agents.entries").keys() {
		entries[id] = c.at("agents.entries").member(id)
	}
	for _, entry := range c.at("agents.list").items() {
		entries[entry.get("id")], first = entry, cmp.Or(first, entry.get("id"))
	}
	ids := slices.Sorted(maps.Keys(entries))
	if len(ids) == 0 || slices.Contains(ids, "main") && first == "" {
		first = "main"
	}
	for _, id := range ids {
		if first == "" || entries[id].get("default") == "true" {
			first = id
		}
	}
	found := []string{first}
	for _, dir := range r.folders(filepath.Join(r.root, "agents")) {
		found = append(found, filepath.Base(dir))
	}
	for _, id := range found {
		if _, ok := entries[id]; !ok {
			entries[id] = tree{}
		}
	}
	return entries, first
}

func (r *run) clawWorkspace(at place, dir string) {
	// These describe OpenClaw's own workings, and would mislead in every prompt.
	aside := []string{"AGENTS.md", "TOOLS.md", "HEARTBEAT.md"}
	for _, file := range []struct {
		name, blank string
		take        func(place, string, ...string)
	}{{"SOUL.md", "\x00", r.personaFiles}, {"IDENTITY.md", "(pick something you like)", r.personaFiles}, {"USER.md", "\n- Prefer ...\n", r.profileFiles}} {
		if content, _ := readText(inFolder(dir, file.name)); strings.Contains(content, file.blank) { // a form that was not filled in
			aside = append(aside, file.name)
		} else {
			file.take(at, dir, file.name)
		}
	}
	r.profileFiles(at, dir, "MEMORY.md")
	r.memoryFolder(at, filepath.Join(dir, "memory"), true)
	for _, name := range aside {
		r.noteFile(at, inFolder(dir, name), "notes/OpenClaw/"+name)
	}
	if at == r.main() && exists(inFolder(dir, "AGENTS.md")) {
		r.advise("AGENTS.md describes OpenClaw's workings, so it is a note. Copy your own rules from it to %s.", r.Home.System())
	}
	for _, file := range r.children(dir, "*.md") {
		switch name := strings.ToUpper(filepath.Base(file)); name {
		case "SOUL.MD", "IDENTITY.MD", "USER.MD", "MEMORY.MD", "AGENTS.MD", "TOOLS.MD", "HEARTBEAT.MD":
		case "BOOTSTRAP.MD", "BOOT.MD", "DREAMS.MD":
			r.skip(notes, r.short(file), "it is OpenClaw's own working file")
		default:
			r.skip(notes, r.short(file), "it is a document and no memory; `weft memory ingest` adds documents")
		}
	}
	r.skillsIn(filepath.Join(dir, "skills"), nil)
	r.skillsIn(filepath.Join(dir, ".agents", "skills"), nil)
}

// clawJobs reads the database and jobs.json, since a move from one to the other may have stopped halfway.
func (r *run) clawJobs(state *database, agent func(id string) place) {
	seen := map[string]bool{}
	take := func(c *clawJob) {
		id := string(cmp.Or(c.ID, c.JobID))
		if id != "" && seen[id] {
			return
		}
		seen[id] = true
		r.job(r.clawJob(c, r.destination(agent(c.AgentID), cmp.Or(c.Delivery.Channel, c.Payload.Channel), string(cmp.Or(c.Delivery.To, c.Payload.To)))))
	}
	state.each("cron_jobs", "job_id name job_json", "", func(row map[string]string) {
		c := clawJob{ID: scalar(row["job_id"])}
		if err := json.Unmarshal([]byte(row["job_json"]), &c); err != nil {
			r.skip(jobs, cmp.Or(row["name"], row["job_id"]), err)
		} else {
			take(&c)
		}
	})
	file := filepath.Join(r.root, "cron", "jobs.json")
	eachJob(r, file, take)
	for _, old := range r.children(filepath.Dir(file), "jobs.json.migrated*") {
		eachJob(r, old, func(c *clawJob) {
			if id := string(cmp.Or(c.ID, c.JobID)); !seen[id] {
				seen[id] = true
				r.skip(jobs, cmp.Or(c.Name, id), "it is only in "+r.short(old)+", which OpenClaw no longer reads; copy that to cron/jobs.json to import it")
			}
		})
	}
}

func (r *run) clawCredentials(id string, db *database, offer bool) {
	r.clawProfiles(r.text(unread, filepath.Join(r.root, "agents", id, "agent", "auth-profiles.json")), offer)
	db.each("auth_profile_store", "store_json", "", func(row map[string]string) { r.clawProfiles(row["store_json"], offer) })
}

// clawProfiles reads a store of credentials. Only the default agent's are offered.
func (r *run) clawProfiles(written string, offer bool) {
	var t tree
	if written != "" && json.Unmarshal([]byte(written), &t.value) != nil {
		r.skip(unread, "a store of credentials", "it is not JSON")
	}
	r.hideAll(t)
	for _, name := range t.at("profiles").keys() {
		profile := t.at("profiles").member(name)
		if p, ok := providerNamed(profile.get("provider")); !offer {
			continue
		} else if !ok || profile.get("type") != "api_key" {
			r.skip(keys, name, "it is a sign-in, or a key for a provider that Weft does not have")
		} else {
			r.keyAt(p.KeyVar, profile.at("keyRef"))
			r.keyAt(p.KeyVar, profile.at("key"))
		}
	}
}

func (r *run) clawSettings(c, agent tree) {
	r.hideAll(c)
	variables := map[string]string{}
	for name, value := range merged(c.at("env"), c.at("env.vars")) {
		variables[name] = tree{value}.text()
	}
	maps.Copy(variables, r.dotenv(filepath.Join(r.root, ".env")))
	r.variables(variables)
	defaults, providers := c.at("agents.defaults"), c.at("models.providers")
	r.timezone(defaults.get("userTimezone"))
	used, model, _ := strings.Cut(cmp.Or(agent.get("model", "model.primary"), defaults.get("model", "model.primary")), "/")
	for _, name := range providers.keys() {
		p := providers.member(name)
		_, known := providerNamed(name)
		if api := p.get("api"); !known && api != "" && api != "openai-completions" {
			r.skip(settings, "provider "+name, "Weft has no provider of this name, and it speaks "+api)
			continue
		}
		if r.provider(name, p.get("baseUrl"), p.at("apiKey"), name == used); !known && name == used {
			used = "custom"
		}
	}
	r.set("model", r.model(used, model))
	var fallback []string
	for _, name := range defaults.at("model.fallbacks").list() {
		provider, name, _ := strings.Cut(name, "/")
		if name = r.model(provider, name); name != "" {
			fallback = append(fallback, name)
		}
	}
	if len(fallback) > 0 {
		r.set("fallback", encode(fallback))
	}
	if search := c.at("tools.web.search"); search.at("apiKey").value != nil && cmp.Or(search.get("provider"), "brave") == "brave" {
		r.keyAt("BRAVE_API_KEY", search.at("apiKey"))
	}
	r.channelsAt(c.at("channels"), c.at("commands.ownerAllowFrom").list())
	r.serversAt(c.at("mcp.servers"), nil)
}
