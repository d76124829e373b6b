import { html, useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact.js";
import { act, api, id, query, useGet } from "./api.js";
import { Markdown } from "./markdown.js";
import { Empty, Icon, link, Loaded, Time } from "./parts.js";
import { isRunning, Transcript, useEvents } from "./transcript.js";

// A long conversation opens at its end, with this many events.
const page = 200;

export function Chat({ thing: key }) {
  const list = useGet("v1/sessions" + query({ limit: 200 }), 10);
  const [listing, setListing] = useState(false);
  useEffect(() => setListing(false), [key]);
  const theirs = (sessions) => sessions.filter((s) => !/^(job|task|agent):/.test(s.key));
  return html`<div class="split ${listing ? "listing" : ""}">
    <aside aria-label="Conversations">
      <a class="button" href=${link("chat")} onClick=${() => setListing(false)}>New conversation</a>
      <${Loaded} from=${list}>${({ sessions }) => theirs(sessions).map((s) => html`
        <a class="entry" key=${s.key} href=${link("chat", s.key)} aria-current=${s.key === key ? "page" : null} onClick=${() => setListing(false)}>
          <span>${s.title || "Untitled"}</span><${Time} at=${s.updated_at} /></a>`)}<//>
    </aside>
    <${Conversation} name=${key} changed=${list.reload} showList=${() => setListing(true)} />
  </div>`;
}

function Conversation({ name, changed, showList }) {
  const info = useGet(name && `v1/sessions/${id(name)}?limit=0`);
  const [pages, setPages] = useState(1);
  const [agent, setAgent] = useState("weft");
  const [shown, setShown] = useState("");
  const after = Math.max((info.data?.seq ?? 0) - page * pages, 0);
  const { events, count, draft, retry } = useEvents(info.data?.key, after);
  const running = isRunning(events);
  const scroller = useRef();
  const pinned = useRef(true);
  useEffect(() => {
    pinned.current = true;
    setPages(1);
  }, [name]);
  useLayoutEffect(() => {
    if (pinned.current) scroller.current.scrollTop = scroller.current.scrollHeight;
  });

  const open = async () => name || (await api("v1/sessions", { space: "owner", agent })).key;
  const arrive = (key) => {
    changed();
    location.hash = link("chat", key);
  };
  useEffect(() => {
    const take = async () => {
      if (document.hidden || !(await api("v1/notices")).length) return;
      const key = await open();
      await api("v1/notices", { session_id: key });
      arrive(key);
    };
    const look = () => take().catch(() => {}); // the banner says when Weft is away
    look();
    const timer = setInterval(look, 3000);
    return () => clearInterval(timer);
  }, [name]);

  const send = async (message) => {
    const key = await open();
    const reply = await api(`v1/sessions/${id(key)}/messages`, message);
    pinned.current = true;
    setShown(reply.message ?? "");
    arrive(key);
  };
  const remove = act(async () => {
    if (!confirm("Delete this conversation for good? Notes stay.")) return;
    await api(`v1/sessions/${id(name)}`, undefined, "DELETE");
    arrive("");
  });
  return html`<section class="conversation">
    <header>
      <button class="quiet narrow" aria-label="Conversations" onClick=${showList}><${Icon} name="list" /></button>
      <h1>${info.data?.title || "New conversation"}</h1>
      ${!name && html`<${Agents} chosen=${agent} choose=${setAgent} />`}<${Models} />
      ${name && html`<button class="quiet" onClick=${remove}>Delete</button>`}
    </header>
    <div class="log" ref=${scroller} role="log" tabindex="0"
      onScroll=${({ target: t }) => (pinned.current = t.scrollHeight - t.scrollTop - t.clientHeight < 60)}><div>
      ${info.error && html`<${Loaded} from=${info} />`}
      ${!name && html`<${Empty} title="What is on your mind?">Weft remembers what you say here, in every later conversation. Type /help for commands.<//>`}
      ${after > 0 && html`<button onClick=${() => setPages(pages * 3)}>Show earlier messages</button>`}
      <${Transcript} events=${events} count=${count} />
      ${draft && html`<div class="reply"><${Markdown} text=${draft} /></div>`}
      ${running && !draft && events.at(-1).kind !== "approval" && html`<p class="step working">${retry ? `${retry}; trying again` : "Working"}</p>`}
      ${shown && html`<pre>${shown}</pre>`}
    </div></div>
    <${Composer} send=${send} stop=${running && act(() => api("v1/cancel", { session_id: name }))} />
  </section>`;
}

function Agents({ chosen, choose }) {
  const agents = useGet("agents").data ?? [];
  return agents.length > 1 && html`<select aria-label="Agent" value=${chosen} onChange=${(e) => choose(e.target.value)}>${agents.map((a) => html`<option>${a.id}</option>`)}</select>`;
}

function Models() {
  const settings = useGet("v1/settings");
  const [asking, setAsking] = useState(false); // providers are asked for their lists only once the owner looks
  const offered = useGet(asking && "v1/settings/providers?ask=true").data?.providers ?? [];
  const current = settings.data?.model;
  const names = new Set([current, ...offered.flatMap((p) => p.models.map((model) => `${p.name}/${model}`))]);
  const choose = act((event) => api("v1/settings", { path: "model", value: event.target.value }, "PATCH").finally(settings.reload));
  if (!current) return settings.data && html`<span class="faint">No model: run <code>weft setup</code></span>`;
  return html`<select aria-label="Model" value=${current} onFocus=${() => setAsking(true)} onPointerEnter=${() => setAsking(true)} onChange=${choose}>
    ${[...names].map((name) => html`<option key=${name} value=${name}>${name.replace(/^([^/]*)\/(.*)/, "$2 · $1")}</option>`)}</select>`;
}

const dataURL = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });

function Composer({ send, stop }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState([]);
  const [sending, setSending] = useState(false);
  const picker = useRef();
  const attach = (list) => setFiles([...files, ...list]);
  const submit = act(async () => {
    if (sending || (!text.trim() && !files.length)) return;
    setSending(true);
    try {
      await send({ text, files: await Promise.all(files.map(async (file) => ({ name: file.name, data: (await dataURL(file)).split(",")[1] }))) });
      setText("");
      setFiles([]);
    } finally {
      setSending(false);
    }
  });
  const press = (event) => {
    if (event.key === "Escape" && stop) stop();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  return html`<form class="composer" onSubmit=${submit}>
    ${files.length > 0 && html`<div class="row">${files.map((file) => html`
      <button type="button" aria-label="Remove ${file.name}" onClick=${() => setFiles(files.filter((other) => other !== file))}>${file.name} ×</button>`)}</div>`}
    <div class="box">
      <input type="file" multiple hidden ref=${picker} onChange=${({ target }) => { attach(target.files); target.value = ""; }} />
      <button type="button" class="quiet" aria-label="Attach a file" onClick=${() => picker.current.click()}><${Icon} name="attach" /></button>
      <textarea autofocus rows="1" aria-label="Message" placeholder="Message Weft" value=${text} onInput=${(e) => setText(e.target.value)} onKeyDown=${press}
        onPaste=${(e) => attach(e.clipboardData.files)} />
      ${stop && html`<button type="button" onClick=${stop}>Stop</button>`}
      <button class="primary" disabled=${sending}>Send</button>
    </div>
  </form>`;
}
