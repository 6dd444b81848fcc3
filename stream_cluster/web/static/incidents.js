// The incident list.

import { $, el, fill } from "./dom.js";
import * as f from "./format.js";
import * as url from "./url.js";

const find = $("#find");
const search = () => url.go({ caller: find.caller.value.trim() });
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
    next && el("p", "There are older ones. Choose a shorter span to see them."),
  );
}

const alertLine = ({ record, position, score, reasons, time }) =>
  el(
    "div.row",
    el(
      "span",
      "callee" in record ? `${record.caller || "Withheld"} to ${record.callee}` : `Row ${position}`,
    ),
    el("span", `score ${score.toFixed(1)}`),
    el("small", reasons[0]?.text),
    el("small", time && f.minute(time)),
  );

const line = (incident) =>
  el(
    "button.row",
    { id: `incident-${incident.id}`, onclick: () => url.go({ incident: incident.id }) },
    el("strong", who(incident)),
    el(
      "span",
      f.counted(incident.count, "alert"),
      incident.spend ? ` · ${f.money(incident.spend)} spent` : "",
    ),
    el("small", incident.reasons[0]?.text),
    el("small", f.minute(incident.opened)),
  );
