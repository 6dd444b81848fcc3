// What the two Plotly charts share.

/** Plotly reads tags, entities and %{templates} in its labels. This keeps text as text. */
export const plain = (text) => String(text).replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);

export const label = (cluster) => plain(`${cluster.description} (${cluster.id})`);

const AXIS = {
  automargin: true,
  fixedrange: true,
  gridcolor: "#eef1f5",
  zeroline: false,
  ticklabelstandoff: 5,
};

/** `handlers` are by Plotly's event name, and replace those of the last drawing. */
export async function plot(node, traces, { xaxis, yaxis, ...layout }, handlers) {
  const font = { family: getComputedStyle(node).fontFamily, size: 11, color: "#5d6877" };
  await Plotly.react(
    node,
    traces,
    {
      font,
      margin: { t: 4, r: 6, b: 24, l: 36 },
      showlegend: false,
      dragmode: false,
      hovermode: "closest",
      hoverlabel: {
        bgcolor: "#1c2430",
        bordercolor: "#1c2430",
        align: "left",
        font: { ...font, size: 12, color: "#fff" },
      },
      xaxis: { ...AXIS, ...xaxis },
      yaxis: { ...AXIS, ...yaxis },
      ...layout,
    },
    {
      displayModeBar: false,
      responsive: true,
      showTips: false,
      doubleClick: false,
      showAxisDragHandles: false,
    },
  );
  for (const [event, handler] of Object.entries(handlers)) {
    node.removeAllListeners(event);
    node.on(event, handler);
  }
}
