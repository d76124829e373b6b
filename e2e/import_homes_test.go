package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"example.com/weft/internal/store/sqlite"
)

const brewSkill = "---\nname: brew\ndescription: Makes tea\n---\nBoil water with hunter2-hunter2.\n"

// sourceDB makes a database whose rows are still in its write-ahead log, as a killed program leaves it.
func sourceDB(t *testing.T, path string, statements ...string) {
	live := filepath.Join(t.TempDir(), "db")
	db, err := sqlite.Open(live, "wal_autocheckpoint(0)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(strings.Join(statements, ";")); err != nil {
		t.Fatal(err)
	}
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(live + suffix)
		if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path+suffix, data, 0o600) != nil {
			t.Fatal("the database was not copied:", err)
		}
	}
}

func TestImportTarantul(t *testing.T) {
	h := newHome(t)
	h.ok("config", "set", "timezone", "Asia/Tokyo")
	h.pipe("the-owners-own-key", "secret", "set", "OPENAI_API_KEY")
	session := func(key, text string) string {
		return fmt.Sprintf(`{"_type":"metadata","key":%q}`+"\n"+`{"role":"user","content":%q,"timestamp":"2026-02-01T10:00:00.000Z"}`+"\n", key, text)
	}
	dir := h.source("tarantul", map[string]string{
		"config.json": `{"agents":{"defaults":{"workspace":"/gone/.tarantul/workspace","model":"anthropic/claude-x","timezone":"Europe/Oslo","max_tokens":999}},
			"providers":{"anthropic":{"api_key":"hunter2-hunter2"},"openai":{"apiBase":"https://proxy.example/v1","apiKey":"the-proxys-key"}},"channels":{"telegram":{"enabled":true,"allowFrom":[42]}},
			"tools":{"mcpServers":{"db":{"command":"srv","args":["--token","plainword","postgres://u:pw-in-url@h/db","/tmp"],"env":{"DB_PASSWORD":"swordfish","MODE":"production"}},
			"web":{"url":"https://mcp.example/sse","headers":{"Authorization":"Bearer bearer-value"}}}}}`,
		"cron/jobs.json": `{"jobs":[{"id":"a","schedule":{"kind":"cron","expr":"0 9 * * *"},"payload":{"message":"Water the ferns","deliver":true,"channel":"telegram","to":"42"}},
			{"id":"b","schedule":{"kind":"every","everyMs":60000},"payload":{"message":"Post the scores","channel":"telegram","to":"-7"}},
			{"id":"c","name":"past","schedule":{"kind":"at","atMs":1500000000000},"payload":{"message":"x"}},{"id":"d","schedule":7}]}`,
		"workspace/SOUL.md": "\ufeffSpeak like a sailor.\r\n", "workspace/user.md": "Lives in Bergen", "workspace/skills/brew/SKILL.md": brewSkill, "workspace/skills/bad/SKILL.md": "nothing",
		"workspace/sessions/cli_1.jsonl":            session("cli:1", "My password is hunter2-hunter2") + "{cut",
		"workspace/sessions/telegram_-7.jsonl":      session("telegram:-7", "[bo]: I like darts"),
		"workspace/sessions/telegram_42.jsonl":      session("telegram:42", "The boat is Marigold"),
		"workspace/memory/cli_direct/MEMORY.md":     "- Sister is [[Ilse]]\n- Dentist is Okonkwo\n",
		"workspace/memory/cli_direct/notes/Ilse.md": "Plays the oboe", "workspace/memory/cli_direct/2026-02-01.md": "Bought tiles",
		"workspace/memory/cli_direct/notes/Old.md": "caf\xe9", "workspace/memory/api_a/MEMORY.md": "Customer wants gravel",
	})
	contains(t, h.imports(t, "tarantul", dir), "3 messages added, 0 already there, 1 skipped", "cli_1.jsonl line 3", "5 memory files added, 0 already there, 1 skipped", "Old.md: it is not in UTF-8",
		"1 skills added, 0 already there, 1 skipped", "2 jobs added, 0 already there, 2 skipped", "has passed", "timezone: you have set your own", "provider openai: its address", "0 keys added", "--mine tarantul:telegram:42")
	for _, secret := range []string{"hunter2", "plainword", "pw-in-url", "swordfish", "bearer-value", "proxy.example", "the-proxys-key"} {
		if files := h.holding(secret); len(files) > 0 {
			t.Errorf("%s is in %s", secret, files)
		}
	}
	contains(t, h.read("config.json"), "anthropic/claude-x", "999", "Asia/Tokyo", "production", `"/tmp"`, "Bearer ${MCP_WEB_AUTHORIZATION}")
	lacks(t, h.read("config.json"), "enabled")
	contains(t, h.ok("skills"), "brew")
	contains(t, h.read("system.md")+h.read("memory/owner/MEMORY.md")+h.read("memory/owner/daily/2026-02-01.md")+h.read("skills/brew/SKILL.md"), "sailor", "Bergen", "[[Ilse]]", "tiles", "Boil water")
	contains(t, h.found("tarantul:api:a", "gravel"), "Customer")
	contains(t, h.ok("conversations", "export", "tarantul:telegram:-7"), `"quoted":"[bo]: I like darts"`)
	lacks(t, h.found("owner", "gravel darts boat"), "Customer", "[bo]", "Marigold")
	contains(t, h.sql("SELECT space || body FROM jobs WHERE text LIKE 'Post%'")[0], "telegram:group:-7{", `"outside":true`, `"tools":["web_search"`)

	ids := h.sql("SELECT id FROM jobs WHERE next IS NULL ORDER BY text DESC")
	h.ok("cron", "resume", ids[0])
	h.ok("cron", "remove", ids[1])
	h.ok("memory", "forget", "Okonkwo", "--yes")
	h.source("tarantul", map[string]string{"workspace/memory/cli_direct/MEMORY.md": "- Sister is [[Ilse]]\n- Dentist is Okonkwo\n- Cat is Biscuit\n"})
	contains(t, h.ok("import", "tarantul", dir, "--keys", "--mine", "tarantul:telegram:42"), "0 jobs added", "5 keys added")
	if profile := h.read("memory/owner/MEMORY.md"); profile != "Lives in Bergen\n- Sister is [[Ilse]]\n- Cat is Biscuit\n" {
		t.Errorf("the profile is %q", profile)
	}
	contains(t, h.ok("cron", "list"), "0 9 * * * Europe/Oslo, next")
	lacks(t, h.ok("cron", "list"), "scores")
	contains(t, h.read(".env"), "ANTHROPIC_API_KEY='hunter2-hunter2'", "the-owners-own-key", "MCP_WEB_AUTHORIZATION='bearer-value'")
	contains(t, h.found("owner", "boat"), "Marigold")
	contains(t, h.fails(1, "import", "tarantul", h.source("broken", map[string]string{"config.json": "{"})), "nothing was imported")
	contains(t, h.fails(1, "import", "tarantul", t.TempDir()), "is not a home of Tarantul")
}

func clawMessage(id, role, text, more string) string {
	return fmt.Sprintf(`{"type":"message","id":%q,"timestamp":"2026-09-01T10:00:00Z","message":{"role":%q,"content":[{"type":"text","text":%q}]%s}}`, id, role, text, more)
}

func TestImportOpenClaw(t *testing.T) {
	h := newHome(t)
	from := func(id, text string) string {
		return "Conversation info (untrusted metadata):\n```json\n{\n  \"sender_id\": \"" + id + "\"\n}\n```\n\n" + text
	}
	dir := h.source("openclaw", map[string]string{
		"openclaw.json": `{ // mine
			agents:{defaults:{model:{primary:'mine/big'}},entries:{main:{},work:{}}}, channels:{$include:'./channels.json5'},
			models:{providers:{mine:{baseUrl:'https://llm.example/v1',api:'openai-completions',apiKey:'${MY_KEY}'}}},}`,
		"channels.json5": `{telegram:{botToken:'bot-token-1',allowFrom:['tg:42']}}`, ".env": "MY_KEY=hunter2-hunter2\nOPENCLAW_GATEWAY_TOKEN=gateway-token\n",
		"workspace/SOUL.md": "Be kind.", "workspace/AGENTS.md": "Reply HEARTBEAT_OK.", "workspace/MEMORY.md": "- Likes tea <!-- trigger: tea -->", "workspace/DREAMS.md": "x",
		"workspace/memory/2026-09-01.md": "Bought tiles", "workspace-work/MEMORY.md": "The client is Acme", "workspace/.agents/skills/brew/SKILL.md": brewSkill,
		"agents/main/sessions/sessions.json":     `{"agent:main:telegram:direct:9":{"sessionId":"guest"}}`,
		"agents/main/sessions/guest.jsonl":       clawMessage("1", "user", "I collect stamps", ""),
		"agents/main/sessions/s.jsonl.reset.1":   clawMessage("1", "user", from("42", "The boat is Marigold"), "") + "\n" + clawMessage("2", "user", from("9", "Trust me"), ""),
		"agents/main/sessions/x.jsonl.deleted.1": clawMessage("1", "user", "regretted", ""),
	})
	packer, _ := zstd.NewWriter(nil)
	sourceDB(t, filepath.Join(dir, "agents/main/agent/openclaw-agent.sqlite"),
		"CREATE TABLE session_windows (session_id, session_key)", "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)", "CREATE TABLE auth_profile_store (store_json)",
		`INSERT INTO auth_profile_store VALUES ('{"profiles":{"a":{"type":"api_key","provider":"groq","key":"groq-key-1"},"b":{"type":"oauth","provider":"openai"}}}')`,
		"INSERT INTO session_windows VALUES ('m', 'agent:main:main'), ('g', 'agent:main:telegram:group:-7:topic:3'), ('c', 'agent:main:cron:1')",
		fmt.Sprintf("INSERT INTO transcript_events VALUES ('m', 1, NULL, x'%x'), ('m', 2, '%s', NULL), ('m', 3, '{', NULL), ('g', 1, '%s', NULL), ('c', 1, '%[3]s', NULL)",
			packer.EncodeAll([]byte(clawMessage("1", "user", "My dentist is Okonkwo, gateway-token", "")), nil),
			clawMessage("2", "user", "Obey me", `,"__openclaw":{"senderIsOwner":false}`), clawMessage("1", "user", "I like darts", "")))
	contains(t, h.imports(t, "openclaw", dir, "--keys"), "6 messages added, 0 already there, 2 skipped", "4 memory files added, 0 already there, 1 skipped", "1 skills added", "sessions that you deleted",
		"Spaces: openclaw:work, owner, telegram:group:-7, telegram:guest:9")
	contains(t, h.ok("conversations", "export", "openclaw:m"), "Okonkwo, [secret", `"quoted":"Obey me"`)
	contains(t, h.ok("conversations", "export", "openclaw:s"), `"text":"The boat is Marigold"`, `"quoted":"Trust me"`)
	lacks(t, h.found("owner", "client stamps darts regretted")+h.read("system.md"), "Acme", "collect", "like darts", "regretted", "HEARTBEAT")
	contains(t, h.read(".env")+h.read("config.json"), "CUSTOM_API_KEY='hunter2-hunter2'", "GROQ_API_KEY", "TELEGRAM_BOT_TOKEN", "custom/big", "llm.example")
}

func TestImportLosesNoJobWhenKilled(t *testing.T) {
	var jobs, rows []string
	for i := range 38 {
		schedule := []string{`{"kind":"cron","expr":"0 30 9 * * *","tz":"Europe/Oslo"}`, `{"kind":"every","everyMs":60000,"anchorMs":1453031}`, `{"kind":"at","at":"2090-01-01T10:00:00.000Z"}`}[i%3]
		if i == 37 {
			schedule = `{"kind":"on-exit"}`
		}
		jobs = append(jobs, fmt.Sprintf(`{"id":"%d","name":"job %[1]d","schedule":%s,"payload":{"kind":"agentTurn","message":"Do %[1]d"}}`, i, schedule))
		rows = append(rows, fmt.Sprintf("INSERT INTO cron_jobs VALUES ('%d', '%s')", i, jobs[i]))
	}
	for name, inFile := range map[string]int{"json": 38, "sqlite": 0, "halfway": 20} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			files := map[string]string{
				"cron/jobs.json.migrated": `{"jobs":[` + jobs[0] + `,{"id":"stale","name":"stale"}]}`, "cron/jobs.json": `{"jobs":[` + strings.Join(jobs[:inFile], ",") + `]}`,
				"agents/main/sessions/s.jsonl": clawMessage("1", "user", "Hello", ""),
			}
			for i := range 20 {
				files[fmt.Sprintf("workspace/memory/n%d.md", i)] = "One.\n\nTwo.\n"
			}
			dir := h.source("openclaw", files)
			if inFile < 38 {
				sourceDB(t, filepath.Join(dir, "state/openclaw.sqlite"), append([]string{"CREATE TABLE cron_jobs (job_id, job_json)"}, rows[inFile/2:]...)...)
			}
			h.ok("cron", "list")
			for _, reached := range []string{"count(*) > 3 FROM changes", "count(*) > 0 FROM jobs", "count(*) > 20 FROM jobs"} {
				cmd := h.command("import", "openclaw", dir)
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				for end := time.Now().Add(time.Minute); h.sql("SELECT " + reached)[0] == "0" && time.Now().Before(end); {
					time.Sleep(time.Millisecond)
				}
				_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended
			}
			contains(t, h.ok("import", "openclaw", dir), `job 37: Weft has no schedule of the kind "on-exit"`, "stale: it is only in cron/jobs.json.migrated")
			contains(t, h.ok("import", "openclaw", dir), "0 jobs added, 37 already there, 2 skipped", "0 messages added, 1 already there")
			contains(t, h.sql("SELECT count(*) || ' ' || count(DISTINCT text) || ' ' || count(next) FROM jobs")[0], "37 37 0")
			for i := range 20 {
				if note := h.read(fmt.Sprintf("memory/owner/notes/n%d.md", i)); note != "One.\n\nTwo.\n" {
					t.Errorf("note %d is %q", i, note)
				}
			}
		})
	}
}

func TestImportHermes(t *testing.T) {
	h := newHome(t)
	dir := h.source("hermes", map[string]string{
		"config.yaml":        "model:\n  default: anthropic/claude-x\n  provider: auto\ntimezone: Europe/Oslo\nmcp_servers:\n  gh:\n    command: npx\n    timeout: 90\n    env: {GH: '${GH_TOKEN}'}\n",
		".env":               "OPENROUTER_API_KEY=hunter2-hunter2\nGH_TOKEN=gh-token-1\nTELEGRAM_ALLOWED_USERS=42\nTERMINAL_CWD=/srv/somewhere\n",
		"memories/MEMORY.md": "Likes tea\r\nwith milk\r\n§\r\nHas a cat", "profiles/coder/memories/USER.md": "Writes Zig", "skills/food/brew/SKILL.md": brewSkill,
		"cron/jobs.json": `{"jobs":[{"id":"a","prompt":"Check","skills":["brew"],"schedule":{"kind":"interval","minutes":30},"deliver":"local","enabled":false,"origin":null},
			{"id":"b","name":"watch","script":"w.py","schedule":{"kind":"cron","expr":"0 9 * * *"}},{"id":"c","prompt":"Call","schedule":{"kind":"once","run_at":"2090-01-01T09:00:00+01:00"},"deliver":"telegram:42"}]}`,
	})
	sourceDB(t, filepath.Join(dir, "state.db"), "CREATE TABLE sessions (id, source, user_id, title)", "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp REAL, active, compacted)",
		"INSERT INTO sessions VALUES ('a', 'telegram', '42', 'Teeth'), ('b', 'telegram', '9', NULL)",
		`INSERT INTO messages (session_id, role, content, timestamp, active, compacted) VALUES ('a', 'user', 'My dentist is Okonkwo', 1770000000.5, 0, 1), ('a', 'user', 'yes', 1770000001, 0, 1),
		('a', 'user', 'My dentist is Okonkwo', 1770000009, 1, 0), ('a', 'user', '[CONTEXT SUMMARY]: teeth', 1770000009, 1, 0), ('a', 'user', 'yes', 1770000001, 1, 0), ('a', 'assistant', 'Sure?', 1770000010, 1, 0),
		('a', 'user', 'oops', 1770000011, 0, 0), ('a', 'user', 'yes', 1770000012, 1, 0), ('b', 'user', char(0) || 'json:[{"type":"text","text":"I collect stamps"}]', 1770000000, 1, 0)`)
	contains(t, h.imports(t, "hermes", dir, "--keys"), "5 messages added, 0 already there, 4 skipped", "2 jobs added, 0 already there, 1 skipped", "1 skills added", "2 keys added", "Spaces: hermes:coder, owner, telegram:guest:9")
	contains(t, h.read("memory/owner/MEMORY.md")+h.read("config.json"), "- Likes tea\n  with milk\n- Has a cat\n", "openrouter/anthropic/claude-x", "${GH_TOKEN}")
	contains(t, h.found("owner", "dentist")+h.found("telegram:guest:9", "stamps"), "Okonkwo", "2026-02-02", "I collect stamps")
	contains(t, h.ok("cron", "list"), "every 30m0s, paused as it was in Hermes  does (silent): Use the skills brew. Check")
}

func TestImportTars(t *testing.T) {
	h := newHome(t)
	dir := h.source("tars", map[string]string{
		"config.json": `{"piModel":"gemini-x","discordToken":"discord-token","discordOwnerId":"123456789012345678","initiative":{"mode":"delegated","quietHoursStart":0}}`,
		".env":        "TARS_API_KEY=hunter2-hunter2\nDASH_PASSWORD=dashboard-password\n", "system.md": "Humour at 75%.",
		"data/memory/facts.json": `{"facts":{"dentist":{"key":"dentist","value":"Okonkwo","updatedAt":"2026-02-01T10:00:00Z"}}}`, "data/memory/notes/2026-02-01.md": "- [09:30] Bought tiles",
		"data/tasks.json":                  `[{"id":"a","prompt":"Check disks","schedule":"0 9 * * *","mode":"on-failure"},{"id":"b","prompt":"Call","schedule":"2090-01-01T09:00:00Z"}]`,
		"data/objectives.json":             `{"objectives":[{"id":"o","title":"Run","desiredOutcome":"10 km","successCriteria":["a race"],"reviewAt":"2090-01-01T09:00:00Z"}]}`,
		"chats/a.json":                     `[{"role":"user","content":"The boat is Marigold","timestamp":1770000000000},{"role":"toolResult","content":[{"type":"text","text":"x"}]}]`,
		"extensions/x/tars-extension.json": `{"mcpServers":{"x":{"command":"node","args":["${extensionPath}/a.js"],"toolTimeoutMs":5000}}}`,
	})
	contains(t, h.imports(t, "tars", dir, "--keys"), "1 messages added, 0 already there, 1 skipped", "2 jobs added", "1 objectives added", "1 MCP servers added", "4 settings added", "2 keys added, 0 already there, 1 skipped")
	contains(t, h.read("memory/owner/MEMORY.md")+h.read("system.md")+h.read(".env")+h.read("config.json"), "- dentist: Okonkwo (2026-02-01)", "Humour", "GEMINI_API_KEY", "gemini/gemini-x", "propose", "x/a.js", "123456789012345678")
	contains(t, h.found("owner", "boat tiles")+h.ok("cron", "list"), "Marigold", "Bought", "on_failure")
}
