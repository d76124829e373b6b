import { html } from "./vendor/preact.js";
import { act, api, toast, useGet } from "./api.js";
import { Badge, link, Loaded, Table } from "./parts.js";

export function Settings() {
  const settings = useGet("v1/settings/common");
  const save = (path) => act(async ({ target }) => {
    await api("v1/settings", { path, value: target.value }, "PATCH");
    toast("Saved.");
    settings.reload();
  });
  const field = ({ key, value, choices }) => choices
    ? html`<select value=${value} onChange=${save(key)}>${!value && html`<option value="">default</option>`}${choices.map((choice) => html`<option value=${choice}>${{ true: "on", false: "off" }[choice] ?? choice}</option>`)}</select>`
    : html`<input value=${value} placeholder="default" onChange=${save(key)} />`;
  const signOut = act(() => api("v1/logout", {}).then(() => location.reload()));
  return html`<div class="sheet"><div>
    <h1>Settings</h1>
    <${Loaded} from=${settings}>${(list) => html`<div class="fields">${list.map((s) => html`<label key=${s.key}><span>${s.help}<code>${s.key}</code></span>${field(s)}</label>`)}</div>`}<//>
    <p class="faint">Changes apply at once. What Weft may reach is set on its own machine, with <a href=${link("manual", "configuration")}>weft config set</a>.</p>
    <h2>Skills</h2>
    <${Loaded} from=${useGet("v1/skills")}>${(rows) => html`<${Table} rows=${rows} none="None is installed." columns=${{
      Skill: (s) => html`<code>${s.name}</code>`, State: (s) => html`<${Badge} ok=${!s.problem}>${s.problem ?? "ready"}<//>`, Does: (s) => s.description,
    }} />`}<//>
    <h2>Extensions</h2>
    <${Loaded} from=${useGet("v1/extensions")}>${(rows) => html`<${Table} rows=${rows}
      none=${html`No MCP server is set up. <a href=${link("manual", "skills")}>Add one</a>`} columns=${{
      Server: (s) => html`<code>${s.name}</code>`, State: (s) => html`<${Badge} ok=${s.enabled || undefined}>${s.enabled ? "enabled" : "off"}<//>`,
    }} />`}<//>
    <h2>This browser</h2><button onClick=${signOut}>Sign out</button>
  </div></div>`;
}
