// Everything on the page is built here, and a string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

const longestText = 120;

// text shows users' text, with invisible characters spelt out.
export function text(value) {
  const visible = String(value).replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
  const characters = [...visible];
  if (characters.length <= longestText) return el("span", "text", visible);
  const node = el("span", "text", characters.slice(0, longestText).join(""), "…");
  node.title = visible;
  return node;
}

export const quiet = (...children) => el("p", "quiet", ...children);

export function meter(share, series) {
  const fill = el("span");
  fill.style.width = `${(100 * Math.min(1, Math.max(0, share || 0))).toFixed(1)}%`;
  return el("span", `meter ${series}`, fill);
}

// table takes columns as [heading, cell(row), className].
export function table(columns, rows) {
  const head = el("tr", "", ...columns.map(([heading, , className]) => el("th", className, heading)));
  const body = rows.map((row) => el("tr", "", ...columns.map(([, cell, className]) => el("td", className, cell(row)))));
  return el("table", "", el("thead", "", head), el("tbody", "", ...body));
}

// show replaces what a box holds, unless nothing has changed or the reader is selecting from it.
export function show(box, ...content) {
  const next = el("div", "", ...content).childNodes;
  const same = next.length === box.childNodes.length && [...next].every((node, i) => node.isEqualNode(box.childNodes[i]));
  const selection = getSelection();
  if (same || (!selection.isCollapsed && box.contains(selection.anchorNode))) return;
  const buttons = () => [...box.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  box.replaceChildren(...next);
  buttons()[focused]?.focus({ preventScroll: true });
}
