// The colours of theme.css, for canvases, and the switch between light and dark.

const HUES = 10;
const THEME_KEY = "rocproxy-theme";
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

/** Returns the body of the notebook that this page is a frame in, if it is. */
function notebookBody() {
  return frameElement?.ownerDocument.body;
}

/** Returns the theme of JupyterLab, or else the one that the reader chose, or else the system's. */
function wantsDark() {
  const isLight = notebookBody()?.dataset.jpThemeLight;
  if (isLight) return isLight === "false";
  const chosen = !frameElement && withStorage((storage) => storage.getItem(THEME_KEY));
  return chosen ? chosen === "dark" : systemDark.matches;
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // A sandbox or a privacy setting forbids it, so a choice lasts until the reload.
  }
}

/** Switches, and remembers the choice. A switch back to the system's theme follows it again. */
function toggleTheme() {
  setDark(document.documentElement.dataset.theme !== "dark");
  const { theme } = document.documentElement.dataset;
  const isSystems = (theme === "dark") === systemDark.matches;
  withStorage((storage) => (isSystems ? storage.removeItem(THEME_KEY) : storage.setItem(THEME_KEY, theme)));
}

function followTheme() {
  const follow = () => setDark(wantsDark());
  follow();
  systemDark.addEventListener("change", follow);
  if (notebookBody()) new MutationObserver(follow).observe(notebookBody(), { attributeFilter: ["data-jp-theme-light"] });
}
