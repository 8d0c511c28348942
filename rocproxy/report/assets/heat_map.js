// The traffic from each PE or GPU to each other.

const MOST_CELLS = 128; // on a side. Beyond it, neighbouring PEs share a cell until one is opened.
const MAP_MARGIN = 44;
const MAP_SIDE = 460;
const LARGEST_CELL = 68;
const MEASURES = { bytes: size, messages: count };

class HeatMap {
  constructor({ side: pes, noun, absent, absent_text }, traffic) {
    this.flows = Object.fromEntries(Object.entries(traffic).map(([key, column]) => [key, column.numbers()]));
    this.canvas = element("canvas", {
      role: "img",
      "aria-label": `Traffic from each ${noun} to each other`,
      onpointermove: (pointer) => this.hover(pointer),
      onpointerleave: hideTooltip,
      onclick: (pointer) => this.open(pointer),
    });
    this.buttons = Object.keys(MEASURES).map((measure) => button(measure, () => this.show(measure)));
    this.back = button("All PEs", () => this.gather(0, 0, pes));
    this.legend = element("footer");
    this.holder = element("div.map", {}, this.canvas);
    const toolbar = element("div.toolbar", {}, element("span.segments", {}, this.buttons), this.back);
    this.node = element("div.card.heat", {}, toolbar, this.holder, this.legend);
    Object.assign(this, { pes, noun, absent: new Set(absent), absentText: absent_text, measure: "bytes" });
    this.gather(0, 0, pes);
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.holder);
    addEventListener("themechange", () => this.draw());
  }

  /** Adds up the traffic of `extent` senders from `top`, and as many receivers from `left`. */
  gather(top, left, extent) {
    const block = Math.ceil(extent / MOST_CELLS);
    const side = Math.ceil(extent / block);
    const cells = { bytes: new Float64Array(side * side), messages: new Float64Array(side * side) };
    const { sender, receiver, bytes, messages } = this.flows;
    for (let at = 0; at < sender.length; at++) {
      const row = Math.floor((sender[at] - top) / block);
      const column = Math.floor((receiver[at] - left) / block);
      if (Math.min(row, column) < 0 || Math.max(row, column) >= side) continue;
      cells.bytes[row * side + column] += bytes[at];
      cells.messages[row * side + column] += messages[at];
    }
    // The last block of a job can be smaller than the others.
    const [senders, receivers] = [top, left].map((first) => {
      const end = Math.min(first + extent, this.pes);
      const length = Math.ceil((end - first) / block);
      return Array.from({ length }, (_, at) => this.group(first + at * block, Math.min(first + (at + 1) * block, end)));
    });
    Object.assign(this, { block, side, cells, senders, receivers });
    this.back.hidden = extent === this.pes;
    this.show(this.measure);
  }

  /** Describes the PEs from `first` up to `end`, which share a row or a column. */
  group(first, end) {
    let absent = 0;
    for (let pe = first; pe < end; pe++) absent += this.absent.has(pe);
    const name = end - first > 1 ? `PEs ${first}–${end - 1}` : `${this.noun} ${first}`;
    return { first, name, someAbsent: absent > 0, allAbsent: absent === end - first };
  }

  show(measure) {
    this.measure = measure;
    for (const one of this.buttons) one.ariaPressed = one.textContent === measure;
    this.largest = this.cells[measure].reduce((a, b) => Math.max(a, b));
    const shared = this.block > 1 && `A cell is ${this.block} × ${this.block} PEs: click to open it.`;
    const absent = this.absentText && element("span", {}, `Not in this report, and crossed out: ${this.absentText}.`);
    fill(this.legend, "0", element("i.ramp"), MEASURES[measure](this.largest), element("span", {}, shared), absent);
    this.draw();
  }

  draw() {
    const extent = Math.min(this.holder.clientWidth, MAP_SIDE, MAP_MARGIN + LARGEST_CELL * this.side);
    if (extent <= MAP_MARGIN) return;
    const context = clearedContext(this.canvas, extent, extent);
    const colours = themeColours();
    this.cell = (extent - MAP_MARGIN) / this.side;
    context.textAlign = "center";
    this.cells[this.measure].forEach((value, at) => this.drawCell(context, colours, value, at));
    this.drawAxes(context, colours, extent);
  }

  drawCell(context, colours, value, at) {
    const [row, column] = [Math.floor(at / this.side), at % this.side];
    if (!this.senders[row] || !this.receivers[column]) return;
    const [x, y] = [column, row].map((place) => MAP_MARGIN + place * this.cell);
    const inner = this.cell - (this.cell > 16 ? 2 : this.cell > 6 ? 1 : 0);
    if (!value && this.senders[row].allAbsent) return this.crossOut(context, colours, x, y, inner);
    const strength = value ? 0.2 + (0.8 * value) / this.largest : 1;
    context.globalAlpha = strength;
    context.fillStyle = value ? colours.accent : colours.shade;
    context.fillRect(x, y, inner, inner);
    context.globalAlpha = 1;
    if (!value || this.cell < 48) return;
    context.fillStyle = strength > 0.6 ? colours.card : colours.text;
    context.fillText(MEASURES[this.measure](value), x + inner / 2, y + inner / 2, inner - 4);
  }

  crossOut(context, colours, x, y, side) {
    context.strokeStyle = colours.wait;
    context.beginPath();
    context.moveTo(x, y + side);
    context.lineTo(x + side, y);
    context.stroke();
  }

  drawAxes(context, colours, extent) {
    context.fillStyle = colours.muted;
    for (let at = 0; at < this.side; at += 2 ** Math.max(0, Math.ceil(Math.log2(36 / this.cell)))) {
      const middle = MAP_MARGIN + (at + 0.5) * this.cell;
      context.fillText(this.receivers[at]?.first ?? "", middle, MAP_MARGIN - 10);
      context.fillText(this.senders[at]?.first ?? "", MAP_MARGIN - 15, middle);
    }
    context.fillText(`to ${this.noun}`, (extent + MAP_MARGIN) / 2, 10);
    context.rotate(-Math.PI / 2);
    context.fillText(`from ${this.noun}`, -(extent + MAP_MARGIN) / 2, 7);
  }

  under({ offsetX, offsetY }) {
    const [row, column] = [offsetY, offsetX].map((at) => Math.floor((at - MAP_MARGIN) / this.cell));
    const [from, to] = [this.senders[row], this.receivers[column]];
    return from && to ? { at: row * this.side + column, from, to } : null;
  }

  hover(pointer) {
    const cell = this.under(pointer);
    if (!cell) return hideTooltip();
    const { at, from, to } = cell;
    const messages = this.cells.messages[at];
    let text = `${size(this.cells.bytes[at])} in ${plural(messages, "message")}`;
    // A put is in the trace of its sender, and a get in that of its receiver.
    if (from.allAbsent && !messages) text = "Unknown: the sender is not in this report";
    else if (from.someAbsent || to.someAbsent) text += ", without those of PEs that are not in this report";
    showTooltip(pointer, `${from.name} → ${to.name}`, text);
  }

  open(pointer) {
    const cell = this.under(pointer);
    if (cell && this.block > 1) this.gather(cell.from.first, cell.to.first, this.block);
  }
}
