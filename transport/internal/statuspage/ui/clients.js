import { get } from "./api.js";
import { byId, el, meter, quiet, show, table, text } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { words } from "./policies.js";

const form = byId("explain");

// asked is the key that the box explains. It is kept fresh until another is asked for.
let asked = null;

export async function refreshTop() {
  const top = await get("top?window=5m&limit=8");
  const most = top.clients[0]?.denied;
  show(byId("top"), top.clients.length === 0 ? quiet("Nobody has been denied.") : table([
    ["Client", (row) => el("div", "", clientButton(row), row.blocked && el("div", "bad", "by a block"))],
    ["Policy", (row) => text(row.policy), "name-cell"],
    ["", (row) => meter(row.denied / most, "denied"), "meter-cell"],
    ["Denied", (row) => count(row.denied), "number"],
  ], top.clients),
  top.missing_nodes ? el("p", "problem", "Without the nodes that did not answer: ", text(top.missing_nodes.join(", "))) : null);
}

function clientButton({ client_id: client, resource, dimension, tier = "" }) {
  // An Envoy descriptor has no resource, and no policy of weir's to explain.
  if (!resource) return text(client);
  const button = el("button", "link", text(client));
  // The key is in the markup, so that show sees when it changes.
  button.dataset.key = JSON.stringify({ client, resource, dimension, tier });
  return button;
}

byId("top").addEventListener("click", (event) => {
  const key = event.target.closest("button")?.dataset.key;
  if (!key) return;
  // An input would drop a line break, so the form only shows the key.
  for (const [name, value] of Object.entries(JSON.parse(key))) form.elements[name].value = value;
  explain(JSON.parse(key)).then(() => form.parentElement.scrollIntoView({ block: "nearest" }));
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  explain(Object.fromEntries(new FormData(form)));
});

function explain(key) {
  asked = key;
  return refreshExplanation().catch((error) => show(byId("explanation"), el("p", "problem", error.message)));
}

export async function refreshExplanation() {
  const key = asked;
  if (!key) return;
  const { client, ...rest } = key;
  if (client === "." || client === "..") throw new Error("A browser cannot put this id in a path. Use weir client.");
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  const report = await get(`clients/${encodeURIComponent(client)}?${query}`);
  if (key === asked) show(byId("explanation"), ...describeReport(report));
}

function describeReport(report) {
  const today = report.usage?.at(-1);
  return [
    el("p", "", describeVerdict(report), " for ", text(report.client_id), " on ", text(report.resource)),
    report.block && quiet(report.block.automatic ? "Blocked as anomalous" : "Blocked by an operator", ` at ${clock(Date.parse(report.block.since))}. `, text(report.block.note ?? "")),
    quiet(...describeBasis(report)),
    report.limits.length > 0 && table([
      ["Limit", (limit) => el("div", "", text(limit.name), el("div", "quiet", words(limit.algorithm), limit.shadow && ", shadow"))],
      ["", (limit) => meter(limit.used / limit.limit, limit.allowed ? "water" : "denied"), "meter-cell"],
      ["Used", (limit) => `${count(limit.used)} of ${count(limit.limit)}`, "number"],
      ["Full in", (limit) => (limit.used ? duration(limit.reset_after_ms) : "–"), "number"],
    ], report.limits),
    today && quiet(`On ${today.date}: ${count(today.allowed)} allowed, ${count(today.denied)} denied.`),
    quiet("Decided by ", text(report.owner), ...(report.secondary ? [", copied to ", text(report.secondary)] : []), "."),
    report.degraded && el("p", "warn", "These figures are from the copy."),
  ];
}

function describeVerdict({ allowed, reason, retry_after_ms: wait }) {
  if (allowed) return el("strong", "good", "Allowed");
  const verdict = reason === "blocked" ? "Blocked" : "Denied";
  return el("strong", "bad", wait > 0 ? `${verdict} another ${duration(wait)}` : verdict);
}

function describeBasis({ policy, basis, assignment, tier }) {
  if (!policy) return ["No policy applies, so nothing is counted."];
  if (!assignment) return ["Policy ", text(policy), ...(basis === "tier_policy" ? [", that of the tier ", text(tier), "."] : [", the default."])];
  const match = Object.entries(assignment).filter(([field]) => field !== "policy");
  return ["Policy ", text(policy), ", assigned to ", text(match.map(([field, value]) => `${words(field)} ${value}`).join(", ") || "everyone"), "."];
}
