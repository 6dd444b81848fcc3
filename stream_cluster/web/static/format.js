// Numbers and times as people read them. Times are in UTC.

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const DAYS = "Mon Tue Wed Thu Fri Sat Sun".split(" ");
const two = (n) => String(n).padStart(2, "0");

export const count = (n) => n.toLocaleString("en-GB", { maximumFractionDigits: 0 });
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const title = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const percent = (part) =>
  part > 5e-5 && part < 0.005 ? "<1%" : `${count(Math.abs(part) * 100)}%`;
export const money = (n) =>
  n.toLocaleString("en-GB", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const number = (n) =>
  Math.abs(n) >= 1000 ? count(n) : n.toLocaleString("en-GB", { maximumSignificantDigits: 4 });

/** As a phone shows it: 0:45, 12:03 or 1:02:03. */
export function talk(seconds) {
  const whole = Math.round(seconds);
  const [h, m, s] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60];
  return h ? `${h}:${two(m)}:${two(s)}` : `${m}:${two(s)}`;
}

export function length(seconds) {
  if (seconds >= 2 * 86400) return counted(Math.round(seconds / 86400), "day");
  if (seconds >= 7200 || (seconds && seconds % 3600 === 0)) return `${count(seconds / 3600)} h`;
  return seconds >= 60 ? `${count(seconds / 60)} min` : `${count(seconds)} s`;
}

const day = (time) => `${+time.slice(8, 10)} ${MONTHS[time.slice(5, 7) - 1]}`;
const date = (time) => `${day(time)} ${time.slice(0, 4)}`;
export const second = (time) => `${day(time)} ${time.slice(11, 19)}`;

/** Records with no time have a number instead. */
export const minute = (time) =>
  typeof time === "string" ? `${day(time)} ${time.slice(11, 16)}` : `record ${count(time + 1)}`;

export function span({ from, to }, withYear) {
  if (Date.parse(to) - Date.parse(from) > 30 * 864e5) return `${date(from)} to ${date(to)}`;
  return `${minute(from)} to ${withYear ? date(to) : day(to)} ${to.slice(11, 16)}`;
}

function clock(hours) {
  const minutes = Math.round(hours * 60) % 1440;
  return `${two(Math.floor(minutes / 60))}:${two(minutes % 60)}`;
}

const BY_KIND = {
  seconds: talk,
  share: percent,
  hour: clock,
  weekday: (days) => DAYS[Math.floor(days) % 7],
  multiple: (times) =>
    times < 1.05 ? "usual" : `×${times < 10 ? +times.toFixed(1) : count(times)}`,
  category: String,
};

/** A feature's value, by the kind that /api/overview gives for it. */
export const value = (kind, x) => (BY_KIND[kind] ?? number)(x);
