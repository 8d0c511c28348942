// The timeline's elements, and what a user can do with it.

const ROLE_TITLES = { sent: "submitted", gpu: "on the GPU" };

class Timeline {
  constructor(data, tables, names) {
    this.examples = data.examples;
    this.scene = new Scene(data, tables, names);
    this.minimap = new Minimap(this.scene);
    this.inspector = new Inspector(this.scene, data.records, (event) => this.goTo(event));
    this.ruler = element("canvas.ruler");
    this.plot = element("canvas.plot");
    this.labels = element("div.labels");
    this.view = element("output");
    this.hint = element("span.hint");
    this.stage = element("div.stage", {}, this.labels, this.plot);
    const scrolling = { tabindex: 0, role: "application", "aria-label": "Timeline", onscroll: () => this.redraw() };
    this.scroller = element("div.scroller", scrolling, this.stage);
    const keys = KEY_HELP.map(([key, job]) => element("span", {}, element("kbd", {}, key), job));
    this.node = element(
      "div.card.timeline",
      {},
      this.toolbar(data.chips),
      element("div.axes", {}, this.view, element("div", {}, this.minimap.canvas, this.ruler)),
      this.scroller,
      this.inspector.node,
      element("footer", {}, keys, this.hint),
    );
    this.layOut();
    connectControls(this);
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
    addEventListener("themechange", () => this.redraw());
  }

  toolbar(chips) {
    const { scene } = this;
    this.search = searchBox("Highlight by name", (text) => this.highlight(text ? scene.names.matching(text) : null));
    this.filter = searchBox("Filter rows", (text) => {
      scene.filter = text;
      this.layOut();
    });
    const zooms = [
      button("−", () => this.zoom(1 / 2), "Zoom out"),
      button("+", () => this.zoom(2), "Zoom in"),
      button("Whole run", () => this.zoom(1 / scene.span)),
    ];
    const labels = chips.map(({ text, tone }) => element(`span.chip.${tone}`, {}, text));
    return element("div.toolbar", {}, this.search, this.filter, labels, element("span.segments.last", {}, zooms));
  }

  layOut() {
    this.scene.layOut();
    this.stage.style.height = `${Math.max(this.scene.height, ROW_HEIGHTS.depth)}px`;
    this.labelled = null;
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const { scene, scroller } = this;
    const { scrollTop, clientHeight } = scroller;
    const colours = themeColours();
    scene.width = Math.max(scroller.clientWidth - this.labels.offsetWidth, 1);
    const context = clearedContext(this.plot, scene.width, clientHeight);
    const { drawn, crowded } = new Painter(scene, context, colours).paint(scrollTop, clientHeight);
    paintRuler(this.ruler, scene, colours);
    this.minimap.paint(colours);
    this.drawLabels(scrollTop, clientHeight);
    const { from, to } = scene.band ?? { from: Math.max(scene.from, 0), to: Math.min(scene.to, scene.span) };
    fill(this.view, element("b", {}, duration(Math.max(to - from, 0))), `of ${duration(scene.span)}`);
    Object.assign(this.view.dataset, { from: scene.from, to: scene.to });
    fill(this.hint, crowded && "Zoom in to see arrows", drawn && `${plural(drawn, "arrow")} from signal to waiter`);
  }

  drawLabels(top, height) {
    if (this.labelled === `${top} ${height}`) return;
    this.labelled = `${top} ${height}`;
    const focused = this.labels.contains(document.activeElement) && document.activeElement.textContent;
    const labels = this.scene.rowsBetween(top, top + height).map((row) => {
      const label = this.label(row);
      Object.assign(label.style, { top: `${row.top}px`, height: `${row.height}px` });
      label.classList.toggle("first", startsBlock(row) && row.top > 0);
      return label;
    });
    fill(this.labels, labels, !labels.length && element("div.muted", {}, "No match."));
    if (focused) (labels.find((label) => label.textContent === focused) ?? this.scroller).focus({ preventScroll: true });
  }

  label({ type, group, lane }) {
    if (type === "group") {
      const attributes = { "aria-expanded": group.open, title: group.remark, onclick: () => this.toggle(group) };
      return element("button.group", attributes, group.title);
    }
    const { title, role, peak, follows, lanes } = lane.track;
    if (type === "depth") return element("div", {}, element("span", {}, `depth, peak ${count(peak)}`));
    if (lane !== lanes[0]) return element("div");
    const aside = element("span", {}, ROLE_TITLES[role]);
    return element("div", { title }, !follows && element("b", {}, title), aside);
  }

  toggle(group) {
    group.open = !group.open;
    this.layOut();
  }

  /** Zooms about the selected event if that is in view. */
  zoom(factor) {
    const { scene } = this;
    const x = scene.selected === null ? -1 : scene.x(scene.start[scene.selected]);
    scene.zoom(factor, x >= 0 && x <= scene.width ? x : scene.width / 2);
    this.redraw();
  }

  under({ offsetX, offsetY }) {
    const y = offsetY + this.scroller.scrollTop;
    const [row] = this.scene.rowsBetween(y, y);
    return { row, event: row?.lane ? this.scene.pointedAt(row.lane, offsetX) : null };
  }

  hover(pointer) {
    const { scene } = this;
    const { row, event } = this.under(pointer);
    this.plot.style.cursor = event !== null || row?.group ? "pointer" : "";
    if (event === null) return hideTooltip();
    const title = row.type === "depth" ? `Depth ${count(scene.depth[event])}` : eventTitle(scene, event);
    showTooltip(pointer, title, eventTimes(scene, event));
  }

  click(pointer) {
    const { row, event } = this.under(pointer);
    if (row?.group) this.toggle(row.group);
    else this.select(event);
  }

  select(event) {
    this.scene.selected = event;
    this.inspector.show(event);
    this.redraw();
  }

  clear() {
    this.scene.band = null;
    this.search.value = "";
    this.highlight(null);
    this.select(null);
  }

  /** Selects an event and brings it into view, at the present zoom. */
  goTo(event) {
    const { scene } = this;
    if (scene.end(event) < scene.from || scene.start[event] > scene.to) {
      scene.pan(scene.x(scene.start[event]) - scene.width / 2);
    }
    this.reveal(scene.laneOf(event));
    this.select(event);
  }

  reveal(lane) {
    const { scene, scroller } = this;
    if (!lane.row) {
      lane.track.group.open = true;
      scene.filter = this.filter.value = "";
      this.layOut();
    }
    const lowest = lane.row.top + 4 * lane.row.height - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, lowest, lane.row.top - ROW_HEIGHTS.group);
    scroller.focus({ preventScroll: true });
  }

  step(direction) {
    const { scene } = this;
    if (scene.selected === null) return this.changeLane(0);
    const { first, end } = scene.laneOf(scene.selected);
    this.goTo(clamp(scene.selected + direction, first, end - 1));
  }

  /** Selects the closest event in the next lane or, with no selection, the first in view. */
  changeLane(direction) {
    const { scene } = this;
    const shown = scene.lanes.filter((lane) => lane.row);
    const lanes = shown.length ? shown : scene.lanes;
    const fresh = scene.selected === null;
    const lane = lanes[fresh ? 0 : lanes.indexOf(scene.laneOf(scene.selected)) + direction];
    if (lane) this.goTo(scene.nearest(lane, fresh ? scene.from : scene.start[scene.selected]));
  }

  focusSelected() {
    const { scene } = this;
    const event = scene.selected;
    if (event === null) return;
    const around = scene.length[event] || (scene.to - scene.from) / 16;
    scene.show(scene.start[event] - around, scene.end(event) + around);
    this.redraw();
  }

  highlight(matches) {
    this.scene.highlighted = matches;
    this.redraw();
  }

  highlightName(id) {
    const { names } = this.scene;
    const matches = new Uint8Array(names.full.length);
    matches[id] = 1;
    this.search.value = names.short(id);
    this.highlight(matches);
    this.node.scrollIntoView({ block: "center" });
  }

  /** Shows a finding's example: a stretch of time, on a queue if it names one. */
  showExample({ queue, from, to }) {
    const { scene } = this;
    const event = queue === null ? undefined : scene.boundaryOn(queue, from);
    scene.band = { from, to };
    const around = (to - from) / 4 || scene.span / 200;
    if (event !== undefined) this.goTo(event);
    scene.show(from - around, to + around);
    this.node.scrollIntoView({ block: "center" });
    this.redraw();
  }
}
