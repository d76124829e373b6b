// The page's one way to the server. Every path is a constant, with text only ever encoded into it.
import { useEffect, useState } from "./vendor/preact.js";

export const id = encodeURIComponent;
export const query = (fields) => "?" + new URLSearchParams(Object.entries(fields).filter(([, value]) => value));

export async function api(path, body, method = body ? "POST" : "GET") {
  const response = await fetch(path, { method, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("Weft does not answer. Is it running?");
  });
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const reply = response.status === 204 ? null : await response.json().catch(() => null);
  if (!response.ok) throw Object.assign(new Error(reply?.error?.message ?? response.statusText), { status: response.status });
  return reply;
}

export const toast = (text, bad) => dispatchEvent(new CustomEvent("toast", { detail: { text, bad } }));

// act wraps what a control does, so that a failure is shown.
export const act = (work) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  try {
    await work(event);
  } catch (error) {
    toast(error.message, true);
  }
};

// useGet loads a path, again every so many seconds while the page is in view, and on reload().
export function useGet(path, seconds) {
  const [state, setState] = useState({});
  const [asked, setAsked] = useState(0);
  useEffect(() => {
    let wanted = true;
    const load = () =>
      api(path).then(
        (data) => wanted && setState({ path, data }),
        (error) => wanted && setState({ path, error }),
      );
    if (path) load();
    const timer = path && seconds && setInterval(() => document.hidden || load(), seconds * 1000);
    return () => {
      wanted = false;
      clearInterval(timer);
    };
  }, [path, asked]);
  return { ...(state.path === path && state), reload: () => setAsked((n) => n + 1) };
}
