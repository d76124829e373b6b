import { html, useEffect, useMemo, useState } from "./vendor/preact.js";
import { act, api, query, toast, useGet } from "./api.js";
import { Graph } from "./graph.js";
import { Forget, Marked, Note } from "./note.js";
import { Empty, Icon, link, Loaded, Time } from "./parts.js";

const ages = { "Any time": Infinity, "Last day": 1, "Last week": 7, "Last month": 31, "Last year": 366 };

// useGraph asks again every two seconds, and gets the graph only if it has changed.
function useGraph() {
  const [graph, setGraph] = useState();
  const latest = useGet("v1/memory/graph" + query({ unless: graph?.version }), 2);
  useEffect(() => {
    if (latest.data?.nodes) setGraph(latest.data);
  }, [latest.data]);
  return { ...latest, data: graph, error: !graph && latest.error };
}

export function Memory({ thing }) {
  const graph = useGraph();
  const [words, setWords] = useState("");
  const [age, setAge] = useState("Any time");
  const [focused, setFocused] = useState(false);
  const { nodes = [], links = [], version } = graph.data ?? {};
  const at = nodes.findIndex((node) => node.path === thing || node.name.toLowerCase() === thing.toLowerCase());
  const focus = focused && at >= 0;
  const shown = useMemo(() => {
    const near = new Set([at, ...links.filter((pair) => pair.includes(at)).flat()]);
    const since = Date.now() - ages[age] * 864e5;
    const fits = (node, i) => (focus ? near.has(i) : node.name.toLowerCase().includes(words.toLowerCase())) && (node.modified ?? 0) >= since;
    return Object.assign(new Set([...nodes.keys()].filter((i) => fits(nodes[i], i))), { filter: `${words} ${age} ${focus && thing}` });
  }, [version, words, age, focus && at]);
  const undo = act(async () => {
    const { changes } = await api("v1/memory/undo", {});
    toast("Undid the last change to " + changes[0].path);
    graph.reload();
  });
  const search = (event) => {
    setWords(event.target.value);
    location.hash = link("memory");
  };
  return html`<section class="memory">
    <header>
      <input type="search" aria-label="Search memory" placeholder="Search memory" value=${words} onInput=${search} />
      <select aria-label="Changed" onChange=${(e) => setAge(e.target.value)}>${Object.keys(ages).map((name) => html`<option>${name}</option>`)}</select>
      ${at >= 0 && html`<button aria-pressed=${focused} onClick=${() => setFocused(!focused)}>Neighbours</button>`}
      <button onClick=${undo}>Undo</button>
    </header>
    <div class="stage">
      <div class="graph"><${Loaded} from=${graph}>${(data) => nodes.length
        ? html`<${Graph} graph=${data} shown=${shown} chosen=${nodes[at]?.path} open=${(node) => (location.hash = link("memory", node.path))} />`
        : html`<${Empty} title="No notes yet">They appear here as Weft writes down what you tell it.<//>`}<//></div>
      <aside aria-label="Details">${thing
        ? html`<a class="button quiet close" aria-label="Close" href=${link("memory")}><${Icon} name="close" /></a>
          <${Note} key=${thing} name=${thing} version=${version} changed=${graph.reload} />`
        : html`<${Overview} words=${words} notes=${[...shown].map((i) => nodes[i])} version=${version} changed=${graph.reload} />`}</aside>
    </div>
  </section>`;
}

function Overview({ words, notes, version, changed }) {
  const review = useGet("v1/memory/review");
  const [hits, setHits] = useState([]);
  useEffect(review.reload, [version]);
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(act(async () => {
      const found = words.trim() ? (await api("v1/memory/search", { query: words, budget: 2000 })).hits : [];
      if (wanted) setHits(found);
    }), 200);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [words, version]);
  const latest = notes.filter((note) => !note.stub).sort((a, b) => b.modified - a.modified).slice(0, words ? 8 : 30);
  return html`
    ${!words && review.data?.length > 0 && html`<h2>Waiting for your word</h2>${review.data.slice(0, 20).map((entry) => html`<${Marked} entry=${entry} changed=${changed} />`)}`}
    ${latest.length > 0 && html`<h2>${words ? "Notes" : "Latest notes"}</h2>`}
    ${latest.map((note) => html`<a class="entry" key=${note.path} href=${link("memory", note.path)}><span>${note.name}</span><${Time} at=${note.modified} /></a>`)}
    ${words && html`<h2>Passages</h2>${!hits.length && html`<p class="faint">Nothing found.</p>`}`}
    ${hits.map((hit) => html`<blockquote>${hit.text.replace(/ ?<!--.*?-->/g, "")}
      <footer><a href=${hit.id ? link("chat", hit.source) : link("memory", hit.source.replace(/:[\d-]+$/, ""))}>${hit.source}</a></footer></blockquote>`)}
    ${words.trim().length > 2 && html`<${Forget} words=${words} label="Forget these words" changed=${changed} />`}`;
}
