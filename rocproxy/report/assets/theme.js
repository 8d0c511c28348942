// The colours of theme.css, for canvases, and the switch between light and dark.

const HUES = 10;
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(`--${name}`).trim();
  const names = ["text", "muted", "line", "card", "shade", "accent", "wait", "ink"];
  const colours = Object.fromEntries(names.map((name) => [name, read(name)]));
  return { ...colours, hues: Array.from({ length: HUES }, (_, hue) => read(`hue-${hue}`)) };
}

function setDark(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

function toggleTheme() {
  setDark(document.documentElement.dataset.theme !== "dark");
}

function followSystemTheme() {
  setDark(systemDark.matches);
  systemDark.addEventListener("change", () => setDark(systemDark.matches));
}
