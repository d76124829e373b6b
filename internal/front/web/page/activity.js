import { html, useState } from "./vendor/preact.js";
import { act, api, id, query, useGet } from "./api.js";
import { Badge, dollars, link, Loaded, Table, Time } from "./parts.js";

export function Activity() {
  return html`<div class="sheet"><div><h1>Activity</h1><${Usage} /><${Health} /><${Jobs} /><${Tasks} /><${Audit} /></div></div>`;
}

const count = new Intl.NumberFormat(undefined, { notation: "compact" }).format;
const span = 14;

function Chart({ title, days, value, format, limit, limitName }) {
  const top = Math.max(limit ?? 0, ...days.map(value)) || 1;
  return html`<figure><figcaption>${title} today <b>${format(value(days.at(-1)))}</b>${limitName && html`<span> of ${limitName}</span>`}</figcaption>
    <svg viewBox="0 0 ${span * 20} 72" role="img" aria-label="${title} over ${span} days">
      ${days.map((day, i) => {
        const height = Math.max((68 * value(day)) / top, 1);
        return html`<rect x=${i * 20 + 2} y=${72 - height} width="16" height=${height} rx="2"><title>${day.name}: ${format(value(day))}</title></rect>`;
      })}
      ${limitName && html`<line x2=${span * 20} y1=${72 - (68 * limit) / top} y2=${72 - (68 * limit) / top} />`}
    </svg><footer><span>${days[0].name}</span><span>today</span></footer></figure>`;
}

function Usage() {
  const usage = useGet("v1/usage" + query({ days: span }), 10);
  return html`<${Loaded} from=${usage}>${({ report, today, dayUsd }) => {
    const days = Array.from({ length: span }, (_, i) => {
      const name = new Date(Date.parse(today) - (span - 1 - i) * 864e5).toISOString().slice(0, 10);
      return { name, input: 0, output: 0, cacheRead: 0, usd: 0, assumedUsd: 0, ...report.days.find((day) => day.name === name) };
    });
    return html`<div class="charts">
      <${Chart} title="Cost" days=${days} value=${(d) => d.usd + d.assumedUsd} format=${dollars} limit=${dayUsd} limitName=${dayUsd > 0 && `${dollars(dayUsd)} cap`} />
      <${Chart} title="Tokens" days=${days} value=${(d) => d.input + d.output} format=${count} />
      <${Chart} title="Cache share" days=${days} value=${(d) => (100 * d.cacheRead) / (d.input || 1)} format=${(n) => Math.round(n) + "%"} limit=${100} /></div>`;
  }}<//>`;
}

function Health() {
  return html`<h2>Channels</h2><${Loaded} from=${useGet("v1/status", 5)}>${({ parts }) => html`<${Table} rows=${parts}
    none=${html`No chat app is connected. <a href=${link("manual", "channels")}>Connect one</a>`}
    columns=${{ Channel: (p) => p.name, Health: (p) => html`<${Badge} ok=${p.ok}>${p.ok ? "ok" : "unhealthy"}<//>`, Detail: (p) => p.detail }} />`}<//>`;
}

function Jobs() {
  const [jobs, runs] = [useGet("v1/jobs", 5), useGet("v1/runs", 5)];
  const change = (job, verb) => act(() => api(`v1/jobs/${id(job.id)}/${verb}`, {}).then(jobs.reload));
  const remove = (job) => act(() => confirm("Remove this job?") && api(`v1/jobs/${id(job.id)}`, undefined, "DELETE").then(jobs.reload));
  return html`<h2>Reminders and jobs</h2>
    <${Loaded} from=${jobs}>${(rows) => html`<${Table} rows=${rows.filter((j) => j.next || j.paused).slice(0, 100)} none="None is set. Ask for one in the chat." columns=${{
      What: (j) => j.message ?? j.prompt,
      When: (j) => j.cron_expr ? html`<code>${j.cron_expr}</code>` : j.every_seconds ? `every ${j.every_seconds} s` : "once",
      Next: (j) => (j.paused ? html`<${Badge}>paused ${j.paused}<//>` : html`<${Time} at=${j.next} />`),
      "": (j) => html`<div class="row tight"><button onClick=${change(j, j.paused ? "resume" : "pause")}>${j.paused ? "Resume" : "Pause"}</button><button onClick=${remove(j)}>Remove</button></div>`,
    }} />`}<//>
    ${runs.data?.length > 0 && html`<h2>Runs</h2><${Table} rows=${runs.data.slice(0, 15)} columns=${{
      Due: (r) => html`<${Time} at=${r.due} />`, Run: (r) => html`<${Badge} ok=${{ ok: true, failed: false }[r.status]}>${r.status}<//>`,
      Delivery: (r) => r.delivery, Output: (r) => r.output.slice(0, 200),
    }} />`}`;
}

function Tasks() {
  const tasks = useGet("v1/tasks", 5);
  return html`<h2>Long tasks</h2><${Loaded} from=${tasks}>${(rows) => html`<${Table} rows=${rows.slice(0, 30)} none="None has been started." columns=${{
    Goal: (t) => html`<a href=${link("chat", "task:" + t.id)}>${t.goal}</a>`,
    State: (t) => html`<${Badge} ok=${{ done: true, failed: false }[t.status]}>${t.status}<//>`,
    Rounds: (t) => t.round ?? 0,
    Latest: (t) => (t.report ?? t.plan ?? "").slice(0, 200),
    "": (t) => t.status === "running" && html`<button onClick=${act(() => api(`v1/tasks/${id(t.id)}/stop`, {}).then(tasks.reload))}>Stop</button>`,
  }} />`}<//>`;
}

function Audit() {
  const [filter, setFilter] = useState({});
  const set = (name) => (event) => setFilter({ ...filter, [name]: event.target.value.trim() });
  const choice = (name, values) => html`<select aria-label=${name} onChange=${set(name)}><option value="">Any ${name}</option>${values.map((v) => html`<option>${v}</option>`)}</select>`;
  return html`<h2>Audit log</h2>
    <div class="row">${choice("type", ["tool_call", "inference", "network", "memory_write", "blocked"])}${choice("result", ["success", "blocked", "error"])}
      <input aria-label="Tool or model" placeholder="Tool or model" onChange=${set("tool")} /></div>
    <${Loaded} from=${useGet("v1/audit" + query(filter), 5)}>${(rows) => html`<${Table} rows=${rows} none="No such rows." columns=${{
      Time: (r) => html`<${Time} at=${r.timestamp} />`, Type: (r) => r.action_type, Name: (r) => html`<code>${r.tool_name}</code>`,
      Result: (r) => html`<${Badge} ok=${r.result === "success"}>${r.result}<//>`,
      Detail: (r) => `${r.args_json.slice(0, 160)} ${r.blocked_reason}`.trim() || (r.token_cost ? `${r.token_cost} tokens` : ""),
    }} />`}<//>`;
}
