// Markdown becomes elements token by token. No text is ever parsed as HTML, and no image is loaded.
import { Lexer } from "./vendor/marked.js";
import { html, useMemo } from "./vendor/preact.js";
import { link } from "./parts.js";

const entities = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

function plain(text) {
  return text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (_, name) => entities[name]).split(/(\[\[[^\][\n]+\]\])/).map((part, i) => {
    if (i % 2 === 0) return part;
    const [target, alias] = part.slice(2, -2).split("|");
    return html`<a href=${link("memory", target.split("#")[0].trim())}>${alias ?? target}</a>`;
  });
}

function render(tokens, local) {
  const inner = (token) => render(token.tokens ?? [], local);
  return tokens.map((token) => {
    switch (token.type) {
      case "space": case "def": return null;
      case "heading": return html`<${"h" + token.depth}>${inner(token)}<//>`;
      case "paragraph": return html`<p>${inner(token)}</p>`;
      case "blockquote": case "strong": case "em": case "del": return html`<${token.type}>${inner(token)}<//>`;
      case "hr": case "br": return html`<${token.type} />`;
      case "code": return html`<pre tabindex="0"><code>${token.text}</code></pre>`;
      case "codespan": return html`<code>${token.text}</code>`;
      case "checkbox": return token.checked ? "☑ " : "☐ ";
      case "escape": return token.text;
      case "text": return token.tokens ? inner(token) : plain(token.text);
      case "list": return html`<${token.ordered ? "ol" : "ul"} start=${token.start || null}>${token.items.map((item) => html`<li>${inner(item)}</li>`)}<//>`;
      case "table": return html`<div class="scroll" tabindex="0"><table>
        <thead><tr>${token.header.map((cell) => html`<th>${inner(cell)}</th>`)}</tr></thead>
        <tbody>${token.rows.map((row) => html`<tr>${row.map((cell) => html`<td>${inner(cell)}</td>`)}</tr>`)}</tbody></table></div>`;
      case "link": case "image": {
        const label = token.type === "image" ? `Image: ${token.text || token.href}` : inner(token);
        const own = local?.(token.href);
        if (own) return token.type === "image" ? null : html`<a href=${own}>${label}</a>`;
        if (!/^(https?|mailto):/i.test(token.href)) return label;
        return html`<a href=${token.href} title=${token.href} target="_blank" rel="noopener noreferrer">${label}</a>`;
      }
      default: return token.raw;
    }
  });
}

// Longer text is shown as written: parsing it again for each piece of a stream would freeze the page.
const longest = 100_000;

// local, if given, turns a link that is not a web address into one within the page.
export const Markdown = ({ text, local }) =>
  useMemo(() => html`<div class="prose">${text.length > longest ? html`<pre>${text}</pre>` : render(Lexer.lex(text, { gfm: true, breaks: !local }), local)}</div>`, [text]);
