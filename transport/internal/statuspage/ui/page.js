import { Refusal, token } from "./api.js";
import { refreshExplanation, refreshTop } from "./clients.js";
import { refreshCluster, showHealth } from "./cluster.js";
import { byId, el, show } from "./dom.js";
import { followEvents } from "./events.js";
import { clock } from "./format.js";
import { refreshHistory } from "./history.js";
import { refreshPolicies } from "./policies.js";

const main = document.querySelector("main");

// Each panel is [the box for its errors, its refresh, the pause in milliseconds].
const panels = [
  ["history-note", refreshHistory, 2000],
  ["top", refreshTop, 3000],
  ["explanation", refreshExplanation, 2000],
  ["policies", refreshPolicies, 10000],
  ["events", followEvents, 3000],
];

let session = new AbortController();
let lastHeard = null;

// repeat runs a refresh until the signal ends. A slow one delays no other, and never piles up.
async function repeat(refresh, pauseMs, signal, report) {
  while (!signal.aborted) {
    await refresh(signal).catch((error) => signal.aborted || report(error));
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

// start begins afresh. A hidden tab asks for nothing, and catches up when it is shown.
function start() {
  session.abort();
  if (document.hidden) {
    document.title = "weir";
    return;
  }
  session = new AbortController();
  let panelsStarted = false;
  const refresh = async (signal) => {
    await refreshCluster();
    if (signal.aborted) return;
    lastHeard = Date.now();
    main.classList.remove("stale");
    showSignedIn(true);
    if (panelsStarted) return;
    panelsStarted = true;
    for (const [box, refreshPanel, pauseMs] of panels) {
      repeat(refreshPanel, pauseMs, signal, (error) => {
        // A node that does not answer at all is reported once, at the top.
        if (error instanceof Refusal || !main.classList.contains("stale")) show(byId(box), el("span", "problem", error.message));
      });
    }
  };
  repeat(refresh, 2000, session.signal, reportCluster);
}

function reportCluster(error) {
  if (error.status === 401 || error.status === 403) {
    askForToken(token.get() || error.status === 403 ? error.message : "");
    return;
  }
  main.classList.add("stale");
  showHealth("bad", lastHeard ? `No answer from this node since ${clock(lastHeard)}` : "No answer from this node");
}

function showSignedIn(signedIn) {
  main.hidden = byId("source").hidden = !signedIn;
  byId("sign-in").hidden = signedIn;
  byId("sign-out").hidden = !signedIn || !token.get();
}

function askForToken(problem) {
  session.abort();
  token.forget();
  showSignedIn(false);
  showHealth("warn", "Waiting for a token");
  byId("sign-in-problem").textContent = problem;
  byId("token").focus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("token").value.trim();
  event.target.reset();
  if (/[^ -~]/.test(typed)) {
    askForToken("A token has only ASCII characters.");
    return;
  }
  token.set(typed);
  start();
});

byId("sign-out").addEventListener("click", () => {
  token.forget();
  location.reload();
});

document.addEventListener("visibilitychange", start);
start();
