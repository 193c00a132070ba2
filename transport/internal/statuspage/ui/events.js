import { stream } from "./api.js";
import { byId, el, quiet, show, text } from "./dom.js";
import { clock, count } from "./format.js";
import { words } from "./policies.js";

const mostEvents = 50;

// sentences has the types that are rare enough to be read one by one.
const sentences = {
  policy_updated: ({ audit }) => [text(audit.author), `: ${words(audit.action)} `, text(audit.policy ?? audit.client_id ?? "")],
  anomaly_detected: ({ anomaly }) => [text(anomaly.client_id), anomaly.source === "merge" ? " went past its limit while nodes were apart" : " looks anomalous"],
  client_blocked: (event) => [text(event.client_id), " was blocked"],
  client_unblocked: (event) => [text(event.client_id), " was unblocked"],
  client_reset: (event) => [text(event.client_id), " was reset"],
  node_joined: (event) => ["Node ", text(event.node), " joined"],
  node_left: (event) => ["Node ", text(event.node), " left"],
};

const describeMissed = (event) => [event.count ? `${count(event.count)} events were missed` : "Some changes may have been missed"];

let events = [];
let cursor = "";

function showEvents() {
  const line = (event) => el("p", "event", el("time", "quiet", clock(Date.parse(event.time))),
    el("span", "", ...(sentences[event.type] ?? describeMissed)(event)));
  show(byId("events"), ...(events.length ? events.map(line) : [quiet("Changes, blocks, joins and leaves appear here while the page is in view.")]));
}

// followEvents returns when the feed ends.
export async function followEvents(signal) {
  const query = new URLSearchParams({ type: Object.keys(sentences).join(","), ...(cursor && { cursor }) });
  try {
    for await (const event of stream(`events?${query}`, signal)) {
      cursor = event.cursor ?? cursor;
      if (event.type in sentences || event.type === "missed") events = [event, ...events.slice(0, mostEvents - 1)];
      showEvents();
    }
  } catch (error) {
    // Another cluster may have come to live at this address.
    if (error.status === 400) cursor = "";
    throw error;
  }
}
