// Builds elements. Strings become text nodes, so no name from a trace is ever parsed as markup.

/** Returns an element such as "div.card". Attributes that start with "on" are listeners. */
function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** Replaces the children of `node`, leaving out those that a condition dropped. */
function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

function present(children) {
  return children.flat().filter(Boolean);
}

function button(text, onclick, title) {
  return element("button", { type: "button", onclick, title, "aria-label": title }, text);
}

function searchBox(placeholder, onSearch) {
  const oninput = (event) => onSearch(event.target.value.trim().toLowerCase());
  return element("input", { type: "search", placeholder, "aria-label": placeholder, oninput });
}

function section(id, title, remark, ...children) {
  const heading = element("header", {}, element("h2", {}, title), remark && element("p", {}, remark));
  return element("section", { id }, heading, ...children);
}

/** Sizes a canvas in CSS pixels, sharp on any screen, and returns its cleared context. */
function clearedContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

const tooltip = element("div.tooltip", { role: "tooltip", hidden: "" });

function showTooltip(pointer, title, text) {
  fill(tooltip, element("b", {}, title), element("span", {}, text));
  tooltip.hidden = false;
  const left = Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
  const below = pointer.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${fits ? below : pointer.clientY - tooltip.offsetHeight - 10}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}
