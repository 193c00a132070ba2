import { get } from "./api.js";
import { byId, el, quiet, show, table, text } from "./dom.js";
import { clock, count } from "./format.js";

const mostRows = 200;

export const words = (name) => name.replaceAll("_", " ");

function describeLimit(limit, policy) {
  const amount = limit.refill_rate
    ? `${count(limit.bucket_capacity)}, refilled by ${limit.refill_rate} a second`
    : `${count(limit.max_requests)} per ${limit.window ?? `${limit.window_seconds}s`}`;
  const traits = [words(limit.algorithm), (limit.per ?? policy.per) === "client" && "per client", (limit.shadow || policy.shadow) && "shadow"];
  return el("div", "", amount, " ", el("span", "quiet", traits.filter(Boolean).join(", ")));
}

function describeLimits(policy) {
  if (policy.unlimited) return "unlimited";
  const waits = policy.effective_at_unix * 1000 > Date.now();
  return el("div", "", ...(policy.limits ?? [policy]).map((limit) => describeLimit(limit, policy)),
    waits && el("div", "quiet", `from ${clock(policy.effective_at_unix * 1000)}, when the old window ends`));
}

export async function refreshPolicies() {
  const { policies } = await get("policies");
  if (policies.length === 0) return show(byId("policies"), quiet("There are no policies."));
  show(byId("policies"), table([
    ["Policy", (policy) => el("div", "", text(policy.name), policy.tier ? el("div", "quiet", "tier ", text(policy.tier)) : null), "name-cell"],
    ["Limits", describeLimits],
    ["From", (policy) => el("span", "quiet", policy.source === "file" ? "file" : `API, v${policy.version}`), "number"],
  ], policies.slice(0, mostRows)),
  policies.length > mostRows && quiet(`And ${count(policies.length - mostRows)} more: weir policy list shows all.`));
}
