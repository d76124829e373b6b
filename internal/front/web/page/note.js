// One note: to read, trace, edit, rename and forget.
import { html, useEffect, useRef, useState } from "./vendor/preact.js";
import { act, api, query, toast, useGet } from "./api.js";
import { Markdown } from "./markdown.js";
import { link, Loaded, Time } from "./parts.js";

const nameOf = (path) => path.split("/").pop().replace(/\.md$/i, "");

export function Marked({ entry, changed }) {
  const settle = (confirm) => act(() => api("v1/memory/review", { id: entry.id, confirm }).then(changed));
  return html`<div class="approval"><p class="faint">${entry.held ? "Held for MEMORY.md" : `Written into ${entry.path}`} after reading outside text</p>
    <pre>${entry.text}</pre>${entry.replaces && html`<p class="faint">In place of</p><pre>${entry.replaces}</pre>`}
    <div class="row"><button onClick=${settle(true)}>Confirm</button><button onClick=${settle(false)}>Remove</button></div></div>`;
}

// Forget shows all that would go before it asks.
export function Forget({ words, label, changed }) {
  const [found, setFound] = useState();
  const dialog = useRef();
  useEffect(() => dialog.current?.showModal(), [found]);
  const forget = act(async () => {
    await api("v1/memory/forget", { text: words, confirm: true });
    setFound();
    toast("Forgotten.");
    changed();
  });
  return html`<button class="danger" onClick=${act(async () => setFound(await api("v1/memory/forget", { text: words })))}>${label}</button>
    ${found && html`<dialog ref=${dialog} onClose=${() => setFound()}><h2>Forget this for good?</h2><pre>${found.description}</pre>
      <div class="row"><button autofocus onClick=${() => setFound()}>Keep</button><button class="danger" onClick=${forget}>Forget for good</button></div></dialog>`}`;
}

function Fact({ reason: { fact, change, said, superseded }, changed }) {
  return html`<details class="step"><summary><span>${fact.text.replace(/\[\[(?:[^\]|]*\|)?|\]\]/g, "")}</span></summary>
    <p class="faint">${change ? html`Written by ${change.cause}, <${Time} at=${change.time} />` : "Written by hand"}</p>
    ${said && html`<blockquote>${said.text}<footer><a href=${link("chat", said.source)}>${said.speaker}</a>, <${Time} at=${said.time} /></footer></blockquote>`}
    ${superseded?.map((old) => html`<p class="faint">Replaced: <del>${old}</del></p>`)}
    <${Forget} words=${fact.text} label="Forget" changed=${changed} />
  </details>`;
}

export function Note({ name, version, changed }) {
  const note = useGet("v1/memory/note" + query({ path: name }));
  const [form, setForm] = useState(); // an edit or a new name, with the version that it began from
  useEffect(note.reload, [version]);
  const refresh = () => {
    note.reload();
    changed();
  };
  const done = (path) => {
    setForm();
    refresh();
    location.hash = link("memory", path);
  };
  const change = (field) => (event) => setForm({ ...form, [field]: event.target.value });
  return html`<${Loaded} from=${note}>${({ path, text, version: saved, exists, backlinks, facts, marked }) => {
    const save = act(async () => done((await api("v1/memory/note", { path, ...form }, "PUT")).path));
    const rename = act(async () => {
      const move = (merge) => api("v1/memory/rename", { path, to: form.to, merge });
      const moved = await move(false).catch((error) => {
        if (error.status !== 409) throw error;
        return confirm(`${form.to} exists. Merge this note into it?`) && move(true);
      });
      if (moved) done(moved.path);
    });
    const buttons = (label) => html`<div class="row"><button class="primary">${label}</button><button type="button" onClick=${() => setForm()}>Cancel</button></div>`;
    return html`<h1>${nameOf(path)}</h1>
      ${form?.text !== undefined ? html`<form onSubmit=${save}><textarea class="editor" aria-label="Note" value=${form.text} onInput=${change("text")} />${buttons("Save")}</form>`
      : form ? html`<form onSubmit=${rename}><input aria-label="New name" value=${form.to} onInput=${change("to")} />
          <p class="faint">Links follow. The name of another note merges this one into it.</p>${buttons("Rename")}</form>`
      : html`<div class="row"><button onClick=${() => setForm({ text, version: saved })}>${exists ? "Edit" : "Write it"}</button>
          ${exists && html`<button onClick=${() => setForm({ to: nameOf(path) })}>Rename or merge</button>`}</div>
        ${exists ? html`<${Markdown} text=${text.replace(/ ?<!--.*?-->/g, "")} />` : html`<p class="faint">This note is not written yet.</p>`}`}
      ${marked.map((entry) => html`<${Marked} entry=${entry} changed=${refresh} />`)}
      ${backlinks.length > 0 && html`<h2>Linked from</h2>${backlinks.map((from) => html`<a class="entry" href=${link("memory", from)}><span>${nameOf(from)}</span></a>`)}`}
      ${facts.length > 0 && html`<h2>Where it came from</h2>${facts.map((reason) => html`<${Fact} key=${reason.fact.text} reason=${reason} changed=${refresh} />`)}`}`;
  }}<//>`;
}
