import { html, useEffect, useState } from "./vendor/preact.js";
import { Markdown } from "./markdown.js";
import { link } from "./parts.js";

// The manual's first page is the README, which lists the others.
function local(href) {
  if (/^\w+:/.test(href)) return undefined;
  const name = href.match(/([\w-]+)\.md(#|$)/)?.[1];
  return name ? link("manual", name === "README" ? "" : name) : location.hash;
}

export function Manual({ thing }) {
  const [text, setText] = useState("");
  useEffect(() => {
    const missing = "# No such page\n\nThe [first page](README.md) lists them all.";
    fetch("page/manual/" + (/^[\w-]+$/.test(thing) ? `docs/${thing}.md` : "README.md"))
      .then((response) => (response.ok ? response.text() : missing))
      .then(setText, () => setText(missing));
  }, [thing]);
  return html`<div class="sheet" key=${thing}><article>${thing && html`<a href=${link("manual")}>‹ All pages</a>`}<${Markdown} text=${text} local=${local} /></article></div>`;
}
