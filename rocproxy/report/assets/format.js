// Numbers as text.

const GROUPED = new Intl.NumberFormat("en-US");
const TIME_UNITS = ["ns", "µs", "ms", "s"];

function count(number) {
  return GROUPED.format(number);
}

function plural(number, noun, nouns = `${noun}s`) {
  return `${count(number)} ${Number(number) === 1 ? noun : nouns}`;
}

function scaled(value, step, units) {
  let power = 0;
  for (; Math.round(Math.abs(value)) >= step && power + 1 < units.length; power++) value /= step;
  const decimals = power ? (Math.abs(value) < 9.995) + (Math.abs(value) < 99.95) : 0;
  return `${value.toFixed(decimals)} ${units[power]}`;
}

function duration(nanoseconds) {
  return scaled(nanoseconds, 1000, TIME_UNITS);
}

function size(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** Returns a moment in the unit that suits `largest`, with the digits that `step` needs. */
function moment(nanoseconds, step, largest = nanoseconds) {
  const power = clamp(Math.floor(Math.log10(Math.abs(largest)) / 3), 0, TIME_UNITS.length - 1);
  const decimals = clamp(3 * power - Math.floor(Math.log10(step)), 0, 3 * power);
  return `${(nanoseconds / 1000 ** power).toFixed(decimals)} ${TIME_UNITS[power]}`;
}

function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(value, highest));
}
