// Small pieces that every view uses.
import { html } from "./vendor/preact.js";

const icons = {
  chat: "M4 5h16v11H9l-5 4z",
  memory: "M8 7a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM20 9a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM13 18a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM8 7.3l8 1.4M7 9l3 7M17 11l-4.5 5.5",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6",
  manual: "M12 6c-2-1.5-5-2-8-1.5v14c3-.5 6 0 8 1.5 2-1.5 5-2 8-1.5v-14c-3-.5-6 0-8 1.5zM12 6v14",
  attach: "M19 11l-7.5 7.5a4.5 4.5 0 0 1-6.4-6.4L13 4.3a3 3 0 0 1 4.2 4.2l-7.7 7.7a1.4 1.4 0 0 1-2-2L14 7.7",
  list: "M4 6h16M4 12h16M4 18h16",
  close: "M6 6l12 12M18 6L6 18",
};

export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${icons[name]} /></svg>`;

export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2><p>${children}</p></div>`;

// Loaded shows what useGet gave, or why it gave nothing.
export function Loaded({ from, children }) {
  if (from.error) return html`<p class="problem" role="alert">${from.error.message} <button onClick=${from.reload}>Try again</button></p>`;
  return from.data === undefined ? html`<p class="faint">Loading…</p>` : children(from.data);
}

// Table takes its columns as heading: cell.
export function Table({ rows, columns, none }) {
  if (!rows?.length) return html`<p class="faint">${none}</p>`;
  return html`<div class="scroll" tabindex="0"><table>
    <thead><tr>${Object.keys(columns).map((name) => html`<th>${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${Object.values(columns).map((cell) => html`<td>${cell(row)}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

export const Badge = ({ ok, children }) => html`<span class="badge ${ok ? "good" : ok === false ? "bad" : ""}">${children}</span>`;

export const Time = ({ at }) => at && html`<time>${new Date(at).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" })}</time>`;

export const dollars = (usd) => "$" + usd.toFixed(usd > 0 && usd < 0.1 ? 3 : 2);

export const link = (...parts) => "#/" + parts.map(encodeURIComponent).join("/");
