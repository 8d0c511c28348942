// The timeline's elements, and what a user can do with it.

const ROLE_TITLES = { sent: "submitted", gpu: "on the GPU" };

class Timeline {
  constructor(data, tables, names) {
    this.examples = data.examples;
    this.scene = new Scene(data, tables, names);
    this.minimap = new Minimap(this.scene);
    this.inspector = new Inspector(this.scene, data, (event) => this.goTo(event));
    this.ruler = element("canvas.ruler");
    this.plot = element("canvas.plot");
    this.labels = element("div.labels");
    this.view = element("output");
    this.hint = element("span.hint");
    this.message = element("span.message", { role: "status" });
    this.stage = element("div.stage", {}, this.labels, this.plot);
    const scrolling = { tabindex: 0, role: "application", "aria-label": "Timeline", onscroll: () => this.redraw() };
    this.scroller = element("div.scroller", scrolling, this.stage);
    const keys = KEY_HELP.map(([key, job]) => element("span", {}, element("kbd", {}, key), job));
    this.node = element(
      "div.card.timeline",
      { tabindex: -1 }, // A click anywhere in it lets the keys work.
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
    return element("div.toolbar", {}, this.search, this.filter, labels, this.message, element("span.segments.last", {}, zooms));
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
    const { from, to } = scene.choice ?? { from: Math.max(scene.from, 0), to: Math.min(scene.to, scene.span) };
    fill(this.view, element("b", {}, duration(Math.max(to - from, 0))), `of ${duration(scene.span)}`);
    Object.assign(this.view.dataset, { from: scene.from, to: scene.to });
    const unseen = scene.highlighted && !scene.showsHighlighted;
    const message = this.remark ?? (unseen ? this.whyUnseen() : "");
    if (this.message.textContent !== message) this.message.textContent = message;
    fill(this.hint, crowded && "Zoom in to see arrows", drawn && `${plural(drawn, "arrow")} from signal to waiter`);
  }

  whyUnseen() {
    const { highlighted, isAggregated } = this.scene;
    if (highlighted.includes(1)) return "No match is in view. Enter in the search box goes to the nearest.";
    return isAggregated ? `No bin has this name. ${USE_A_WINDOW}` : "No event has this name.";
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
    else this.select(event, this.scene.time(pointer.offsetX));
  }

  /** Selects an event. The keys Up and Down then stay near `time`. */
  async select(event, time) {
    const { scene } = this;
    scene.select(event);
    this.remark = null;
    this.place = event === null ? null : { time: time ?? this.timeOf(event), from: scene.from };
    this.redraw();
    await this.inspector.show(event);
    if (event !== null && scene.selected === event) this.uncover(scene.laneOf(event).row);
  }

  /** Returns an event's start if that is in view, or else its moment closest to the view's middle. */
  timeOf(event) {
    const { scene } = this;
    const start = scene.start[event];
    return start >= scene.from ? start : Math.min((scene.from + scene.to) / 2, scene.end(event));
  }

  /** The inspector takes room from the rows and can lie over them, so this brings one back. */
  uncover(row) {
    const { scroller } = this;
    if (!row) return;
    const bottom = row.top + row.height;
    scroller.scrollTop = Math.max(scroller.scrollTop, bottom - scroller.clientHeight);
    const onScreen = scroller.getBoundingClientRect().top + bottom - scroller.scrollTop;
    if (onScreen > this.inspector.node.getBoundingClientRect().top + 1) this.node.scrollIntoView({ block: "nearest" });
  }

  clear() {
    this.scene.band = null;
    this.search.value = "";
    this.highlight(null);
    this.select(null);
  }

  /** Selects an event and brings it into view, at the present zoom. */
  goTo(event, time) {
    const { scene } = this;
    if (!scene.inView(event)) scene.pan(scene.x(scene.start[event]) - scene.width / 2);
    this.reveal(scene.laneOf(event));
    this.select(event, time);
  }

  reveal(lane) {
    const { scene, scroller } = this;
    if (!lane.row) {
      lane.track.group.open = true;
      if (!scene.filtered().has(lane.track)) scene.filter = this.filter.value = "";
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
    if (scene.selected === null) return this.goTo(scene.nearest(lanes[0], scene.from));
    const lane = lanes[lanes.indexOf(scene.laneOf(scene.selected)) + direction];
    if (!lane) return;
    // The place is kept until the user moves the view away from it.
    let { time, from } = this.place;
    if (from !== scene.from && (time < scene.from || time > scene.to)) {
      time = scene.inView(scene.selected) ? this.timeOf(scene.selected) : (scene.from + scene.to) / 2;
    }
    this.goTo(scene.nearest(lane, time), time);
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
    this.scene.highlight(matches);
    this.remark = null;
    this.redraw();
  }

  /** Hands the keys from a box of the toolbar back to the rows. */
  leave(box) {
    if (box === this.search && this.scene.highlighted) this.goToHighlighted();
    this.scroller.focus({ preventScroll: true });
  }

  goToHighlighted() {
    const event = this.scene.nearestHighlighted();
    if (event === null) return;
    this.goTo(event);
    if (this.scene.laneOf(event).track.aggregated) this.remark = `Bins that are not highlighted may hold it too. ${USE_A_WINDOW}`;
  }

  highlightName(id) {
    const { names } = this.scene;
    const matches = new Uint8Array(names.full.length);
    matches[id] = 1;
    this.search.value = names.short(id);
    this.highlight(matches);
    this.leave(this.search);
    this.node.scrollIntoView({ block: "start" });
  }

  /** Shows a finding's example: a stretch of time, and its packet, copy or call if the page has it. */
  showExample({ group, queue, event, from, to }) {
    const { scene } = this;
    this.clear();
    scene.band = { from, to };
    // A copy can run long after its submission, so the view goes by the event.
    if (event != null) [from, to] = [scene.start[event], scene.end(event)];
    event ??= (queue === null ? null : scene.boundaryOn(queue, from)) ?? null;
    const around = (to - from) / 4 || scene.span / 200;
    scene.show(from - around, to + around);
    if (event !== null) this.goTo(event);
    else if (group !== null) this.reveal(scene.groups[group].tracks[0].lanes[0]);
    if (scene.isAggregated && (event === null || scene.laneOf(event).track.aggregated)) {
      this.remark = `This page has bins, so only the time is marked. ${USE_A_WINDOW}`;
    } else if (event === null && from === to) {
      this.remark = "The example has no event of its own, so only its time is marked.";
    }
    this.scroller.focus({ preventScroll: true });
    this.node.scrollIntoView({ block: "start" });
  }
}
