// One incident: its reasons and its calls.

import { ask } from "./api.js";
import { $, el, fill, row, table } from "./dom.js";
import * as f from "./format.js";
import { who } from "./incidents.js";
import * as url from "./url.js";

const PAGE = 50;
const IMPLIED = ["answered", "inbound"]; // by a call's duration and its two parties
const KINDS = { caller: "Caller", range: "Number range", stream: "Whole stream" };

const dialog = $("#incident");
dialog.onclose = () => url.go({ incident: "" });

/** Open, or close, to match the URL. It then holds still, so that it can be read. */
export async function drawIncident(noun) {
  const { incident: id } = url.read();
  if (!id) return dialog.close();
  if (dialog.open && dialog.dataset.id === id) return;
  const [
    {
      items: [incident],
    },
    alerts,
  ] = await Promise.all([
    ask("api/incidents", { incident: id }),
    ask("api/alerts", { incident: id, limit: PAGE }),
  ]);
  if (url.read().incident !== id) return;
  dialog.dataset.id = id;
  fill(
    $("#incident-body"),
    incident ? details(incident, alerts, noun) : el("p", "The store has no such incident."),
  );
  if (!dialog.open) dialog.showModal();
}

function details(incident, alerts, noun) {
  const facts = {
    "First alert": f.minute(incident.first),
    Opened: f.minute(incident.opened),
    "Last alert": f.minute(incident.last),
    Alerts: f.count(incident.count),
    Spend: incident.spend ? f.money(incident.spend) : null,
    Score: incident.score.toFixed(1),
  };
  return [
    el("small", `${KINDS[incident.kind]} · incident ${incident.id}`),
    el("h2", who(incident)),
    el(
      "dl",
      Object.entries(facts).map(
        ([name, text]) => text && el("div", el("dt", name), el("dd", text)),
      ),
    ),
    el("h3", "Why"),
    el(
      "ul",
      incident.reasons.map((reason) => el("li", reason.text)),
    ),
    el("h3", `Flagged ${noun}s, newest first`),
    records(incident.id, alerts),
  ];
}

function records(id, { items, next }, list = el("div.list.calls")) {
  if (!items.length) return el("p", "None is stored any longer.");
  const [{ record: first }] = items;
  const columns = Object.keys(first).filter(
    (name) => !("callee" in first && IMPLIED.includes(name)),
  );
  const rows = items.map(({ record, score, reasons }) =>
    row([
      ...columns.map((name) => cell(name, record)),
      score.toFixed(1),
      el("small", reasons[0]?.text),
    ]),
  );
  async function older() {
    const page = await ask("api/alerts", { incident: id, limit: PAGE, after: next });
    records(id, { items: [...items, ...page.items], next: page.next }, list);
  }
  const headings = [
    ...columns.map((name) => (name === "time" ? "Time (UTC)" : f.title(name))),
    "Score",
    "Main reason",
  ];
  return fill(
    list,
    table(headings, rows),
    next && el("button.more", { id: "older-calls", onclick: older }, "Show older"),
  );
}

function cell(name, record) {
  const value = record[name];
  if (name === "time") return f.second(value);
  if (name === "duration" && "callee" in record)
    return record.answered === false ? "no answer" : f.talk(value);
  if (name === "caller" || name === "callee") return value || "withheld";
  return typeof value === "number" ? f.number(value) : String(value ?? "");
}
