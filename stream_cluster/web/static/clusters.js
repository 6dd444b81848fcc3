// The clusters as a table, with the full profile of the chosen one.

import { colour, swatch } from "./colours.js";
import { $, el, fill, row, table } from "./dom.js";
import * as f from "./format.js";
import * as url from "./url.js";

const MOST_COLUMNS = 5;

const named = (cluster) => [
  swatch(cluster),
  el("span", f.title(cluster.description), " ", el("small", `#${cluster.id}`)),
];

const bar = (cluster, part) =>
  el("span.bar", el("i", { style: `width: ${100 * part}%; background: ${colour(cluster)}` }));

export function drawClusters({ overview: { clusters, features }, noun }, chosen) {
  if (!clusters.length) return fill($("#clusters"), el("p", `No ${noun}s in this span.`));
  const columns = Object.entries(features)
    .filter(([, kind]) => kind !== "multiple")
    .slice(0, MOST_COLUMNS);
  const headings = [
    "Kind",
    f.title(`${noun}s`),
    "Share",
    ...columns.map(([name]) => f.title(name)),
  ];
  const rows = clusters.map((cluster) => {
    const isChosen = cluster === chosen;
    const summary = el(
      isChosen ? "tr.cluster.chosen" : "tr.cluster",
      { onclick: () => url.go({ cluster: isChosen ? "" : String(cluster.id) }) },
      el(
        "td",
        el("button.named", { id: `cluster-${cluster.id}`, ariaExpanded: isChosen }, named(cluster)),
      ),
      el("td", f.count(cluster.n)),
      el("td", f.percent(cluster.share), bar(cluster, cluster.n / clusters[0].n)),
      columns.map(([name, kind]) => el("td", f.value(kind, cluster.centroid[name]))),
    );
    return [
      summary,
      isChosen &&
        el("tr.profile", el("td", { colSpan: headings.length }, profile(cluster, features))),
    ];
  });
  fill($("#clusters"), table(headings, rows));
}

function profile(cluster, features) {
  const members = [cluster.representative, cluster.most_unusual];
  const ofOne = (kind, x) => (kind === "share" ? (x ? "yes" : "no") : f.value(kind, x));
  const rows = Object.entries(features)
    .map(([name, kind]) => [
      f.title(name),
      f.value(kind, cluster.centroid[name]),
      ...members.map((values) => ofOne(kind, values[name])),
    ])
    .filter(([, ...texts]) => texts.some((text) => text !== "usual"));
  const standing = cluster.established ? "Established" : "Too small to count as normal";
  return table([standing, "Centre", "A typical one", "Most unusual"], rows.map(row));
}
