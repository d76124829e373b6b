package migrate

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/tailscale/hujson"

	"example.com/weft/internal/config"
	"example.com/weft/internal/infer"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
)

// A setup gathers a source's settings and keys. They are read before all else, so that its keys are kept out of its text.
type setup struct {
	// env is the source's own variables.
	env map[string]string
	// keys are offered to the owner under Weft's names. Hidden has those and every other secret of the source.
	keys, hidden map[string]string
	values       [][2]string
	servers      []server
	// zone is the time zone, if the source names one.
	zone string
	// included counts the files that its settings took in.
	included int
	// owners gives the source's owner on each channel, where that is clear.
	owners map[string]string
	// addresses gives the source's address for each provider that it has one for.
	addresses map[string]string
}

func secretName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(c rune) bool { return c == '_' || c == '-' || c == '.' })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(strings.Fields("KEY TOKEN SECRET PASSWORD PASSWD CREDENTIALS COOKIE"), func(end string) bool { return strings.HasSuffix(word, end) }) ||
			slices.Contains(strings.Fields("PASS PWD PAT AUTH AUTHORIZATION"), word)
	})
}

// dotenv reads a .env file.
func (r *run) dotenv(path string) map[string]string {
	values, err := godotenv.Unmarshal(r.text(unread, path) + "\n")
	if err != nil { // whose text would quote the secrets
		r.skip(unread, r.short(path), "a line of it is not NAME=value")
	}
	return values
}

// variables takes the source's variables, and offers those that are keys.
func (r *run) variables(values map[string]string) {
	if r.setup.env == nil {
		r.setup.env = map[string]string{}
	}
	maps.Copy(r.setup.env, values)
	renamed := map[string]string{"GOOGLE_API_KEY": "GEMINI_API_KEY", "TARS_API_KEY": "GEMINI_API_KEY", "DISCORD_TOKEN": "DISCORD_BOT_TOKEN", "BRAVE_SEARCH_API_KEY": "BRAVE_API_KEY"}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch to := cmp.Or(renamed[name], name); {
		case !secretName(name):
		case slices.ContainsFunc([]string{"WEFT_", "OPENCLAW_", "HERMES_", "DASH_", "API_SERVER_", "SUDO_"}, func(own string) bool { return strings.HasPrefix(name, own) }):
			if r.hide(name, values[name]); values[name] != "" {
				r.skip(keys, name, "it is of no use to Weft")
			}
		default:
			r.key(to, values[name])
		}
	}
}

func (r *run) hide(name, value string) {
	for r.setup.hidden[name] != "" && r.setup.hidden[name] != value {
		name += "_"
	}
	r.setup.hidden[name] = value
}

// hideAll keeps each secret in a tree out of the imported text, also those that Weft has no use for.
func (r *run) hideAll(t tree) {
	for _, name := range t.keys() {
		if value, ok := t.member(name).value.(string); ok && secretName(name) && !strings.Contains(value, "${") && !text.SameKey(name, "mainKey") && !text.SameKey(name, "sessionKey") && name != "auth" {
			r.hide("removed", value)
		}
		r.hideAll(t.member(name))
	}
}

// key offers a secret. Of two under one name, the later is the one that the source used.
func (r *run) key(name, value string) {
	if value = strings.TrimSpace(value); value != "" {
		r.setup.keys[name] = value
		r.hide(name, value)
	}
}

// keyAt offers a secret that is written out, or names one of the source's variables.
func (r *run) keyAt(name string, t tree) {
	value, variable := t.text(), t.get("id")
	if strings.HasPrefix(value, "${") {
		variable = strings.Trim(value, "${}")
	}
	if variable != "" {
		if value = r.setup.env[variable]; value == "" && r.Secrets.Get(name) == "" {
			r.skip(keys, name, "its value is kept elsewhere; save it with `weft secret set "+name+"`")
		}
	}
	r.key(name, value)
}

func (r *run) set(key, value string) {
	if value != "" {
		r.setup.values = append(r.setup.values, [2]string{key, value})
	}
}

// providerNamed finds Weft's provider for another program's name of it.
func providerNamed(name string) (infer.Provider, bool) {
	name = strings.NewReplacer("-", "", "_", "", ".", "").Replace(strings.ToLower(name))
	return infer.ProviderNamed(cmp.Or(map[string]string{
		"google": "gemini", "azureopenai": "azure", "volcenginecodingplan": "volcengine-plan", "bytepluscodingplan": "byteplus-plan", "local": "custom", "kimi": "moonshot",
	}[name], name))
}

// provider takes a provider's address and key. One that Weft does not know becomes custom, if it is the one in use.
func (r *run) provider(name, address string, key tree, inUse bool) {
	p, known := providerNamed(name)
	if !known && inUse && address != "" {
		p, known = infer.ProviderNamed("custom")
	}
	if !known {
		if address+key.text() != "" {
			r.skip(settings, "provider "+name, "Weft has no provider of this name")
		}
		return
	}
	if address = strings.TrimRight(address, "/"); p.Name == "ollama" || p.Name == "anthropic" {
		address = strings.TrimSuffix(address, "/v1")
	}
	if r.setup.addresses == nil {
		r.setup.addresses = map[string]string{}
	}
	if address != "" && (p.Name != "gemini" || !strings.HasPrefix(address, "https://generativelanguage.googleapis.com/")) {
		r.setup.addresses[p.Name] = address
	}
	r.keyAt(p.KeyVar, key)
}

// model gives Weft's name for a model, after provider was called for it.
func (r *run) model(provider, name string) string {
	if name == "" {
		return ""
	}
	if p, ok := providerNamed(provider); ok {
		if p.Name == "openrouter" && strings.Count(name, "/") < 2 {
			return p.Name + "/" + name
		}
		return p.Name + "/" + strings.TrimPrefix(name, provider+"/")
	}
	r.skip(settings, "model "+name, "Weft has no provider named "+provider+"; choose a model with `weft setup`")
	return ""
}

// channel takes who may write on a chat service. It stays off, since one bot cannot serve two programs.
func (r *run) channel(name, owner string, allowed []string) {
	allowed = slices.DeleteFunc(allowed, func(id string) bool { return strings.TrimSpace(id) == "" })
	for i, id := range allowed {
		allowed[i] = strings.TrimSpace(id[strings.LastIndexByte(id, ':')+1:])
	}
	if owner == "" && len(allowed) == 1 && allowed[0] != "*" {
		owner = allowed[0]
	}
	r.setup.owners[name] = owner
	r.set("channels."+name+".owner", owner)
	if guests := slices.DeleteFunc(allowed, func(id string) bool { return id == owner }); len(guests) > 0 {
		r.set("channels."+name+".allowFrom", encode(guests))
	}
	if owner != "" || len(allowed) > 0 {
		r.advise("Channels stay off. Stop %s, check `weft config get channels`, and set channels.NAME.enabled.", r.label)
	}
}

// channelsAt reads the channels as OpenClaw and Tarantul write them.
func (r *run) channelsAt(channels tree, owners []string) {
	for _, name := range channels.keys() {
		c := channels.member(name)
		if !slices.Contains(config.ChannelNames(), name) {
			if c.get("enabled") == "true" {
				r.skip(settings, "channel "+name, "Weft does not have it")
			}
			continue
		}
		if account := c.at("accounts.default"); c.at("botToken").value == nil && c.at("token").value == nil && account.value != nil {
			c = tree{merged(c, account)}
		}
		for _, spelling := range []string{"token", "botToken"} {
			r.keyAt(strings.ToUpper(name)+"_BOT_TOKEN", c.at(spelling))
		}
		r.keyAt(strings.ToUpper(name)+"_APP_TOKEN", c.at("appToken"))
		owner := ""
		for _, entry := range owners {
			if id, ok := strings.CutPrefix(entry, name+":"); ok {
				owner = cmp.Or(owner, id)
			}
		}
		r.channel(name, owner, slices.Compact(append(c.at("allowFrom").list(), c.at("dm.allowFrom").list()...)))
	}
}

func merged(trees ...tree) map[string]any {
	all := map[string]any{}
	for _, t := range trees {
		for _, key := range t.keys() {
			all[key] = t.member(key).value
		}
	}
	return all
}

// encode is for values that never fail.
func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// written returns what config.json holds, without the defaults.
func (r *run) written() (t tree) {
	data, _ := os.ReadFile(r.Home.Config()) // it was read at the start, or is missing
	if data, err := hujson.Standardize([]byte(text.Decode(data))); err == nil {
		r.ok(json.Unmarshal(data, &t.value))
	}
	return t
}

// settle applies the settings, the keys and the MCP servers that were gathered.
func (r *run) settle() {
	r.redact = r.Secrets.Redactor(r.setup.hidden)
	own := r.written()
	r.matchProviders(own)
	for _, setting := range r.setup.values {
		r.configure(settings, setting[0], setting[0], setting[1], own.at(setting[0]))
	}
	for _, s := range r.setup.servers {
		if r.configure(servers, s.name, "mcpServers."+s.name, encode(s.MCPServer), own.at("mcpServers."+s.name)) {
			r.advise("MCP servers are off. `weft extensions list` shows them; check each, then run `weft extensions enable NAME`.")
		}
	}
	r.saveKeys()
}

// matchProviders sees to it that no key, the owner's or the source's, comes to be sent to another address than before.
func (r *run) matchProviders(own tree) {
	for _, p := range infer.Providers() {
		key := "providers." + p.Name + ".baseUrl"
		theirs, ours := cmp.Or(r.setup.addresses[p.Name], p.BaseURL), strings.TrimRight(cmp.Or(own.get(key), p.BaseURL), "/")
		uses := func(s [2]string) bool { return s[0] == "model" && strings.HasPrefix(s[1], p.Name+"/") }
		held := r.Secrets.Get(p.KeyVar)
		switch {
		case theirs == ours && theirs == p.BaseURL:
		case r.setup.addresses[p.Name] == "" && r.setup.keys[p.KeyVar] == "" && !slices.ContainsFunc(r.setup.values, uses):
		case theirs == ours || ours == p.BaseURL && r.redact(theirs) == theirs && !hasCredentials(theirs) &&
			(held == "" || held == r.setup.keys[p.KeyVar]) && !strings.HasPrefix(own.get("model"), p.Name+"/"):
			r.setup.values = slices.Insert(r.setup.values, 0, [2]string{key, theirs})
		default:
			r.skip(settings, "provider "+p.Name, "its address is not the one that your Weft uses, so its address, key and model were left out")
			delete(r.setup.keys, p.KeyVar)
			r.setup.values = slices.DeleteFunc(r.setup.values, uses)
		}
	}
}

// configure sets what the owner has not, and reports whether it did.
func (r *run) configure(kind, item, key, value string, own tree) bool {
	mark := ledgerKey(r.kind, key, value)
	if r.recorded(mark) != "" || own.text() == value || own.value != nil && sameJSON(own, value) {
		r.count(kind, false)
		return false
	} else if own.value != nil {
		r.skip(kind, item, "you have set your own")
		return false
	}
	home := r.Home
	if r.DryRun { // the value is checked all the same
		home = config.Home(r.scratch)
		r.ok(os.MkdirAll(home.Data(), 0o700))
	}
	if !r.ok(nil) {
		return false
	} else if err := config.Set(home, key, value); err != nil {
		r.skip(kind, item, err)
		return false
	}
	r.record(mark, "set")
	r.count(kind, true)
	return true
}

func sameJSON(t tree, written string) bool {
	var value any
	return json.Unmarshal([]byte(written), &value) == nil && encode(value) == encode(t.value)
}

func (r *run) saveKeys() {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.setup.keys)) {
		switch held := r.Secrets.Get(name); {
		case held == "" || held == r.setup.keys[name] && !slices.Contains(r.Secrets.Names(), name):
			names = append(names, name)
		case held == r.setup.keys[name]:
			r.count(keys, false)
		default:
			r.skip(keys, name, "you have saved your own")
		}
	}
	if len(names) == 0 || !r.ok(nil) {
		return
	}
	yes, err := r.TakeKeys(names)
	r.ok(err)
	for _, name := range names {
		if !yes {
			r.skip(keys, name, "keys are copied only after a yes, or with --keys")
		} else if r.DryRun || !r.ok(nil) {
			r.count(keys, true)
		} else if err := secret.Set(r.Home, name, r.setup.keys[name]); err != nil {
			r.skip(keys, name, err)
		} else {
			r.count(keys, true)
		}
	}
}
