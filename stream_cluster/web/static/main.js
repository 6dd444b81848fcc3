// Keeps the page in step with the store and with the URL.

import { ask, keepToken } from "./api.js";
import { drawChanges } from "./changes.js";
import { drawClusters } from "./clusters.js";
import { $ } from "./dom.js";
import { drawIncident } from "./incident.js";
import { drawIncidents } from "./incidents.js";
import { drawMap } from "./map.js";
import { drawPicker } from "./picker.js";
import { drawFigures, drawStatus } from "./status.js";
import { drawTraffic } from "./traffic.js";
import * as url from "./url.js";

const POLL = 2000; // milliseconds between looks at the status
const REST = 20; // a reload is followed by this many times its length, to spare the writer
const LONGEST_REST = 30_000;
const MOST_INCIDENTS = 1000;

let status = null;
let shown = null; // the answers on the page
let restUntil = 0;

async function load(question) {
  const { span, caller } = question;
  const overview = await ask("api/overview", span);
  // The summary may widen a span, and the lists should cover the same one.
  const covered = overview.n ? { from: overview.from, to: overview.to } : span;
  const [changes, incidents, found] = await Promise.all([
    status.newest && ask("api/changes", span),
    ask("api/incidents", { ...covered, limit: MOST_INCIDENTS }),
    caller && ask("api/incidents", { ...covered, caller, limit: MOST_INCIDENTS }),
  ]);
  const listed = found || incidents;
  const alerts = listed.items.length
    ? null
    : await ask("api/alerts", { ...covered, caller, limit: 20 });
  const noun = status.records === "calls" ? "call" : "record";
  return { question, status, overview, changes, incidents, listed, alerts, noun };
}

async function draw(view) {
  const chosen = shown.overview.clusters.find(({ id }) => String(id) === view.cluster);
  shown.view = view;
  $("main").hidden = false;
  drawPicker(shown.overview);
  drawClusters(shown, chosen); // first, so that the largest clusters get the first colours
  drawFigures(shown);
  drawIncidents(shown);
  drawChanges(shown);
  await Promise.all([drawTraffic(shown, chosen), drawMap(shown, chosen)]);
}

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);

async function update() {
  if (!status && (await ask("healthz").catch(() => ({}))).status === "waiting") return;
  status = await ask("api/status");
  if (!status.summarised) return;
  const { caller, cluster, x, y } = url.read();
  const [question, view] = [
    { span: url.span(), caller },
    { cluster, x, y },
  ];
  const isNew = differ(question, shown?.question);
  const isBehind = status.checkpointed !== shown?.status.checkpointed;
  if (isNew || (isBehind && performance.now() > restUntil)) {
    const began = performance.now();
    $("main").ariaBusy = isNew;
    shown = await load(question);
    await draw(view);
    restUntil = performance.now() + Math.min(REST * (performance.now() - began), LONGEST_REST);
  } else if (differ(view, shown.view)) {
    await draw(view);
  }
  await drawIncident(shown.noun);
}

async function refresh() {
  let failure;
  try {
    await update();
  } catch (error) {
    failure = error;
    if (error.status === undefined) reportError(error);
    if ([401, 404].includes(error.status)) status = null;
    // Old answers may stand, dimmed, while the server is away, but not for another question.
    if (error.status >= 400 && error.status < 500) shown = null;
  }
  if (!status?.summarised) shown = null;
  $("main").hidden = !shown;
  $("main").ariaBusy = false;
  drawStatus(status, failure);
}

// One refresh at a time, so that a slow answer cannot overwrite a later one.
let queue = Promise.resolve();
const request = () => (queue = queue.then(refresh));

addEventListener("popstate", () => {
  drawPicker();
  request();
});
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken(event.target.token.value);
  event.target.reset();
  request();
};

drawPicker();
for (;;) {
  if (!document.hidden && $("#sign-in").hidden) await request();
  await new Promise((resolve) => setTimeout(resolve, POLL));
}
