// Puts the times that the server wrote in UTC into the reader's zone.

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const STYLES = {
  day: DAY,
  clock: CLOCK,
  minute: { ...DAY, ...CLOCK },
  full: { ...DAY, ...CLOCK, second: "2-digit" },
  exact: { ...DAY, ...CLOCK, year: "numeric", second: "2-digit", fractionalSecondDigits: 3, timeZoneName: "short" },
};
const formats = new Map();

function format(moment, style) {
  const year = style !== "clock" && Math.abs(Date.now() - moment) > 300 * 864e5;
  const key = `${style} ${year}`;
  if (!formats.has(key)) {
    formats.set(key, new Intl.DateTimeFormat("en", { ...STYLES[style], ...(year && { year: "numeric" }) }));
  }
  return formats.get(key).format(moment);
}

function ago(moment) {
  const minutes = Math.trunc((Date.now() - moment) / 60_000);
  if (minutes < 0 || minutes > 30 * 1440) return format(moment, "day");
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} d ago`;
}

export function localiseTimes() {
  for (const time of document.querySelectorAll("time[data-format]:not([title])")) {
    const moment = new Date(time.dateTime);
    const style = time.dataset.format;
    time.title = format(moment, "exact");
    time.textContent = style === "ago" ? ago(moment) : format(moment, style);
  }
}
