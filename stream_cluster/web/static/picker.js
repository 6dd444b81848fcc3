// The span picker.

import { $ } from "./dom.js";
import * as url from "./url.js";

const presets = document.querySelectorAll("[data-last]");
const dates = $("#dates");

for (const button of presets) button.onclick = () => url.goToSpan({ last: button.dataset.last });

dates.onsubmit = (event) => {
  event.preventDefault();
  dates.hidePopover();
  url.goToSpan({ from: `${dates.from.value}Z`, to: `${dates.to.value}Z` });
};

export function drawPicker(covered) {
  const { last = "", from, to } = url.span();
  const chosen = !from && !to && [...presets].find((button) => button.dataset.last === last);
  for (const button of presets) button.ariaPressed = button === chosen;
  $("#custom").ariaPressed = !chosen;
  if (covered?.from && !dates.matches(":popover-open")) {
    dates.from.value = covered.from.slice(0, 16);
    dates.to.value = new Date(Date.parse(covered.to) + 59_999).toISOString().slice(0, 16);
  }
}
