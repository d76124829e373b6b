// A conversation's events, followed live and shown.
import { html, useEffect, useMemo, useState } from "./vendor/preact.js";
import { act, api, id, toast } from "./api.js";
import { Markdown } from "./markdown.js";
import { Badge, link, Time } from "./parts.js";

// useEvents gives the stored events that follow a sequence number, and the reply being written.
export function useEvents(key, after) {
  const [state, setState] = useState({ events: [], draft: "" });
  useEffect(() => {
    const live = { events: [], draft: "" };
    setState({ ...live });
    if (!key) return;
    let frame;
    const source = new EventSource(`v1/sessions/${id(key)}/events?after=${after}`);
    source.onopen = () => (live.draft = ""); // the server starts the draft again
    source.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.kind === "delta") live.draft += event.body.text ?? "";
      else if (event.kind !== "input") live.draft = "";
      live.retry = event.kind === "retry" && event.body.reason;
      if (event.seq) live.events.push(event);
      frame ??= setTimeout(() => {
        frame = undefined;
        setState({ ...live, count: live.events.length });
      }, 30);
    };
    return () => {
      source.close();
      clearTimeout(frame);
    };
  }, [key, after]);
  return state;
}

export function isRunning(events) {
  const last = (kind) => events.findLast((event) => event.kind === kind && event.turn)?.turn ?? 0;
  return last("input") > last("done");
}

function Said({ body }) {
  return html`<div class="said">${body.speaker && html`<b>${body.speaker}: </b>`}${body.text}
    ${body.images?.map((image) => html`<img alt="Attached" src="data:${image.mediaType};base64,${image.data}" />`)}
    ${body.quoted && html`<details><summary>Attached text</summary><pre>${body.quoted}</pre></details>`}
  </div>`;
}

function Recalled({ passages }) {
  const source = (p) => (p.id ? link("chat", p.source) : link("memory", p.source.replace(/:[\d-]+$/, "")));
  return html`<details class="step"><summary>Recalled ${passages.length} ${passages.length === 1 ? "passage" : "passages"}</summary>
    ${passages.map((p) => html`<blockquote>${p.text}
      <footer><a href=${source(p)}>${p.source}</a> <${Time} at=${p.time} /> ${p.outside && html`<${Badge}>outside<//>`}</footer></blockquote>`)}
  </details>`;
}

function Call({ start, result }) {
  return html`<details class="step">
    <summary><code>${(start ?? result).tool}</code> <span>${start?.summary}</span>
      ${!result ? html`<${Badge}>running<//>` : result.failed && html`<${Badge} ok=${false}>failed<//>`}</summary>
    ${start && html`<pre>${start.arguments}</pre>`}${result && html`<pre>${result.text}</pre>`}
  </details>`;
}

// exact spells out what cannot be seen, so that what is approved is what is shown.
const exact = (text) => text.replace(/[^\P{C}\n\t]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function Approval({ body, answer }) {
  const decide = (allow, always) => act(() => api(`v1/permissions/${id(body.id)}/resolve`, { allow, always }));
  if (answer) return html`<p class="step">${answer === "deny" ? "Not allowed" : "Allowed"}: ${body.reason}</p>`;
  return html`<section class="approval" role="alert">
    <p><b><code>${body.tool}</code> needs your approval:</b> ${body.reason}</p><pre>${exact(body.plan)}</pre>
    <div class="row"><button class="primary" onClick=${decide(true)}>Allow once</button>
      ${body.always && html`<button onClick=${decide(true, true)}>Always</button>`}<button onClick=${decide(false)}>Deny</button></div>
    ${body.always && html`<p class="faint">Always: ${exact(body.always)}</p>`}
  </section>`;
}

function Done({ body, conversation }) {
  const confirm = (held) => act(async () => toast((await api(`v1/sessions/${id(conversation)}/messages`, { text: "/confirm " + held })).message));
  return html`<div class="note ${body.status === "failed" ? "problem" : ""}">${body.note}
    ${body.held?.map((held) => html` <button onClick=${confirm(held)}>Confirm ${body.held.length > 1 && held}</button>`)}</div>`;
}

export function Transcript({ events, count }) {
  return useMemo(() => {
    const of = (kind, name) => new Map(events.filter((e) => e.kind === kind).map((e) => [`${e.turn} ${e.body[name]}`, e.body]));
    const [results, starts, decisions] = [of("tool_result", "callId"), of("tool_start", "callId"), of("decision", "id")];
    return events.map(({ kind, body, seq, turn, conversation }) => {
      const call = `${turn} ${body.callId}`;
      switch (kind) {
        case "input": return html`<${Said} key=${seq} body=${body} />`;
        case "prompt": return body.recalled && html`<${Recalled} key=${seq} passages=${body.recalled} />`;
        case "reply": return body.message.text && html`<div key=${seq} class="reply ${body.unasked ? "unasked" : ""}"><${Markdown} text=${body.message.text} /></div>`;
        case "tool_start": return html`<${Call} key=${seq} start=${body} result=${results.get(call)} />`;
        case "tool_result": return !starts.has(call) && html`<${Call} key=${seq} result=${body} />`;
        case "approval": return html`<${Approval} key=${seq} body=${body} answer=${decisions.get(`${turn} ${body.id}`)?.answer} />`;
        case "cleared": return html`<p key=${seq} class="note">The context was cleared.</p>`;
        case "done": return body.note && html`<${Done} key=${seq} body=${body} conversation=${conversation} />`;
      }
    });
  }, [events, count]);
}
