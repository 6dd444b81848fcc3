// The incident list.

import { $, el, fill } from "./dom.js";
import * as f from "./format.js";
import * as url from "./url.js";

export const PAGE = 100;
const MOST = 10_000; // that the API gives at once

const find = $("#find");
const search = () => url.go({ caller: find.caller.value.trim(), limit: "" });
find.onsubmit = (event) => {
  event.preventDefault();
  search();
};
find.caller.oninput = () => find.caller.value || search();

export const who = (incident) => incident.entity || "Withheld";

export function drawIncidents({ status, listed: { items, next }, alerts, noun }) {
  const { caller = "" } = url.read();
  find.hidden = noun !== "call";
  if (document.activeElement !== find.caller) find.caller.value = caller;
  let none = `None in this span${caller && ` for ${caller}`}.`;
  if (status.state === "warming up") none = "None can open until the model has warmed up.";
  if (alerts?.items.length) none += " These are the newest alerts:";
  fill(
    $("#incidents"),
    items.length ? items.map(line) : el("p", none),
    alerts?.items.map(alertLine),
    next && el("button.more", { id: "older", onclick: () => showMore(items.length) }, "Show older"),
  );
}

const showMore = (listed) => url.go({ limit: Math.min(listed + PAGE, MOST) });

const alertLine = ({ record, position, score, reasons, time }) =>
  el(
    "div.row",
    el("span", "callee" in record ? `${record.caller || "Withheld"} to ${record.callee}` : `Row ${position}`),
    el("span", `score ${score.toFixed(1)}`),
    el("small", reasons[0]?.text),
    el("small", time && f.minute(time)),
  );

const line = (incident) =>
  el(
    "button.row",
    { id: `incident-${incident.id}`, onclick: () => url.go({ incident: incident.id }) },
    el("strong", who(incident)),
    el("span", f.counted(incident.count, "alert"), incident.spend ? ` · ${f.money(incident.spend)} spent` : ""),
    el("small", incident.reasons[0]?.text),
    el("small", f.minute(incident.opened)),
  );
