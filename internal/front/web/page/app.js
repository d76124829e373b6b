import { html, render, useEffect, useState } from "./vendor/preact.js";
import { Activity } from "./activity.js";
import { useGet } from "./api.js";
import { Chat } from "./chat.js";
import { Manual } from "./manual.js";
import { Memory } from "./memory.js";
import { Empty, Icon, link } from "./parts.js";
import { Settings } from "./settings.js";

const views = { chat: Chat, memory: Memory, activity: Activity, settings: Settings, manual: Manual };

// The address only ever chooses a view and names a thing in it.
function route() {
  const [, view, thing = ""] = location.hash.split("/");
  try {
    return { view: Object.hasOwn(views, view) ? view : "chat", thing: decodeURIComponent(thing) };
  } catch {
    return { view: "chat", thing: "" };
  }
}

function useEvent(name, handle) {
  useEffect(() => {
    addEventListener(name, handle);
    return () => removeEventListener(name, handle);
  }, []);
}

function App() {
  const [{ view, thing }, setRoute] = useState(route);
  const [signedOut, setSignedOut] = useState(false);
  const [toast, setToast] = useState();
  const status = useGet("v1/status", 15);
  useEvent("hashchange", () => setRoute(route()));
  useEvent("signedout", () => setSignedOut(true));
  useEvent("toast", (event) => setToast(event.detail));
  useEffect(() => {
    const timer = setTimeout(setToast, toast?.bad ? 9000 : 3000);
    return () => clearTimeout(timer);
  }, [toast]);

  if (signedOut || status.error?.status === 401) {
    return html`<main class="alone"><img src="page/icon.svg" alt="" width="56" height="56" />
      <${Empty} title="You are signed out">Run <code>weft open</code> on the machine where Weft runs. It gives a link that signs this browser in.<//></main>`;
  }
  return html`
    <nav aria-label="Views"><img src="page/icon.svg" alt="Weft" width="30" height="30" />
      ${Object.keys(views).map((name) => html`<a href=${link(name)} aria-current=${name === view ? "page" : null}><${Icon} name=${name} />${name}</a>`)}
    </nav>
    <main>
      ${status.error && html`<p class="problem banner" role="alert">${status.error.message}</p>`}
      ${status.path && html`<${views[view]} thing=${thing} />`}
    </main>
    <div role="status">${toast && html`<p class="toast ${toast.bad ? "problem" : ""}">${toast.text}</p>`}</div>`;
}

render(html`<${App} />`, document.getElementById("app"));
