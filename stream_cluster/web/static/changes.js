// Which clusters appeared, vanished, grew or shrank since the span before.

import { $, el, fill } from "./dom.js";
import * as f from "./format.js";

export function drawChanges({ changes, noun }) {
  $("#changes-card").hidden = !changes;
  if (!changes) return;
  if (!changes.versus.n)
    return fill($("#changes"), el("p", `The span before has no ${noun}s to compare with.`));
  const largestFirst = (a, b) => Math.abs(b.n - b.before.n) - Math.abs(a.n - a.before.n);
  fill(
    $("#changes"),
    el("p.note", f.span(changes), el("br"), `against ${f.span(changes.versus)}`),
    changes.appeared.map((cluster) => line(cluster, ".warn", "New", f.counted(cluster.n, noun))),
    changes.vanished.map((cluster) =>
      line(cluster, "", "Gone", `had ${f.counted(cluster.n, noun)}`),
    ),
    changes.persisted.toSorted(largestFirst).map((cluster) => {
      const growth = cluster.n / cluster.before.n - 1;
      const moved = cluster.moved >= 1 ? `; moved ${cluster.moved.toFixed(1)} radii` : "";
      const counts = `${f.counted(cluster.n, noun)}, from ${f.count(cluster.before.n)}`;
      return line(
        cluster,
        "",
        `${growth < 0 ? "−" : "+"}${f.count(Math.abs(100 * growth))}%`,
        counts + moved,
      );
    }),
  );
}

const line = (cluster, tone, change, detail) =>
  el(
    "div.row",
    el("span", f.title(cluster.description)),
    el(`span.pill${tone}`, change),
    el("small", detail),
  );
