// How far to trust the page: the state of the server and the model, and the headline figures.

import { hasToken, now } from "./api.js";
import { $, el, fill } from "./dom.js";
import * as f from "./format.js";

const LIVE = 60; // seconds since the last checkpoint
const STALE = 15 * 60;
const BEHIND = 10_000; // messages

let answeredAt;

/** `status` is the last that arrived, if any, and `error` what has gone wrong since. */
export function drawStatus(status, error) {
  const notices = [];
  let state = ["", "Empty"];
  if (status?.summarised) state = freshness(status, notices);
  if (status?.summarised && status.state !== "ready") {
    const effect =
      status.state === "warming up" ? "Nothing is flagged yet" : "Only extreme records are flagged";
    notices.unshift([
      "warn",
      `${f.title(status.state)}: waiting for ${status.waiting_for}. ${effect}.`,
    ]);
    if (state[0] !== "warn") state = ["warn", f.title(status.state)];
  }
  if (status?.rejected > (status?.read ?? 0) / 100) {
    notices.push([
      "warn",
      `${f.counted(status.rejected, "row")} could not be read. See why: stream-cluster rejects`,
    ]);
  }
  for (const feed of status?.feeds ?? []) {
    if (feed.silent)
      notices.push([
        "warn",
        `Nothing has arrived on ${feed.topic} for ${f.length(feed.quiet_seconds)}.`,
      ]);
    if (feed.lag >= BEHIND)
      notices.push([
        "warn",
        `${f.counted(feed.lag, "message")} on ${feed.topic} are still to be read.`,
      ]);
  }
  for (const [sink, waiting] of Object.entries(status?.undelivered ?? {})) {
    notices.push(["warn", `Alerts and incidents waiting for the ${sink}: ${f.count(waiting)}.`]);
  }
  const cutOff = error?.status === 0 || error?.status >= 500;
  if (cutOff) {
    const since = answeredAt ? ` This is how things stood at ${f.second(answeredAt)} UTC.` : "";
    notices.splice(0, Infinity, ["bad", `${error.message}${since} Still trying.`]);
    state = ["bad", "Out of date"];
  } else if (error?.status === 401) {
    state = ["", "Locked"];
    if (hasToken()) notices.push(["bad", "That is not the token."]);
  } else {
    answeredAt = new Date(now()).toISOString();
    if (error && error.status !== 404) notices.push(["bad", error.message]);
  }
  Object.assign($("#state"), { className: `pill ${state[0]}`, textContent: state[1] });
  if ($("#notices").textContent !== notices.map(([, text]) => text).join("")) {
    fill(
      $("#notices"),
      notices.map(([tone, text]) => el(`p.${tone}`, text)),
    );
  }
  $("main").classList.toggle("cut-off", cutOff);
  $("#sign-in").hidden = error?.status !== 401;
  $("#empty").hidden = Boolean(status?.summarised) || Boolean(error && error.status !== 404);
  $("#spans").hidden = !status?.newest;
}

function freshness(status, notices) {
  const age = Math.max(0, (now() - Date.parse(status.checkpointed)) / 1000);
  if (age < LIVE) return ["good", "Stored just now"];
  if (age < STALE) return ["", `Stored ${f.length(age)} ago`];
  notices.push([
    "warn",
    `Nothing has been stored for ${f.length(age)}. If records should be arriving, check the writer.`,
  ]);
  return ["warn", "Stale"];
}

export function drawFigures({ status, overview, incidents, noun }) {
  const established = overview.clusters.filter((cluster) => cluster.established).length;
  const flagged = overview.n
    ? `${((100 * overview.alerts) / overview.n).toFixed(2)}% of ${noun}s`
    : "";
  const figures = [
    [
      f.title(`${noun}s`),
      f.count(overview.n),
      overview.from ? `${f.span(overview, true)} UTC` : "These have no times",
    ],
    [
      "Incidents",
      f.count(incidents.items.length) + (incidents.next ? "+" : ""),
      `${f.count(status.incidents)} ever opened`,
    ],
    ["Alerts", f.count(overview.alerts), flagged],
    ["Clusters", f.count(overview.clusters.length), `${f.count(established)} established`],
  ];
  fill(
    $("#figures"),
    figures.map(([name, figure, note]) =>
      el("div", el("dt", name), el("dd", el("strong", figure), el("small", note))),
    ),
  );
}
