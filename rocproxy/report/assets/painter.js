// Paints one frame of the timeline's rows. Events narrower than a box are gathered per pixel.

const BOX_PIXELS = 3;
const LABEL_PIXELS = 28;
const PALE = 0.4;
const DIMMED = 0.14;
const MOST_ARROWS = 100;
const DEPTH_GAP_PIXELS = 16;

class Painter {
  constructor(scene, context, colours) {
    Object.assign(this, { scene, context, colours });
  }

  /** Paints what lies from `top` down, and returns what became of the arrows. */
  paint(top, height) {
    const { scene, context, colours } = this;
    context.fillStyle = colours.shade;
    for (const time of rulerTicks(scene).times) context.fillRect(Math.round(scene.x(time)), 0, 1, height);
    for (const band of present([scene.band, scene.choice])) this.band(band, height);
    context.translate(0, -top);
    for (const row of scene.rowsBetween(top, top + height)) {
      this[row.type](row);
      context.globalAlpha = 1;
      context.fillStyle = colours.line;
      if (startsBlock(row) && row.top) context.fillRect(0, row.top, scene.width, 1);
    }
    for (const event of [...scene.twins, scene.sender]) if (event !== null) this.outline(event);
    return this.arrows(top, top + height);
  }

  band({ from, to }, height) {
    const { scene, context } = this;
    const [left, right] = this.onScreen(from, to);
    context.fillStyle = this.colours.accent;
    context.globalAlpha = 0.1;
    context.fillRect(left, 0, right - left, height);
    context.globalAlpha = 0.6;
    for (const time of [from, to]) context.fillRect(Math.round(scene.x(time)), 0, 1, height);
    context.globalAlpha = 1;
  }

  /** Canvases misplace shapes that reach millions of pixels outside. */
  onScreen(...times) {
    return times.map((time) => clamp(this.scene.x(time), -8, this.scene.width + 8));
  }

  group({ group, top, height }) {
    const { scene, context, colours } = this;
    context.fillStyle = colours.shade;
    context.fillRect(0, top, scene.width, height);
    if (group.open) return;
    const lanes = group.tracks.flatMap((track) => track.lanes);
    paintActivity(context, activity(scene, lanes, scene.from, scene.to), colours.accent, top + 4, height - 7);
  }

  lane({ lane, top, height }) {
    const { scene, context } = this;
    const { start, length, label, busy, highlighted, from, scale, width } = scene;
    const plain = scene.names.plain;
    const [first, end] = scene.between(lane, from, scene.to);
    const chosen = new Int32Array(width).fill(-1);
    const scores = new Float64Array(width);
    const covered = new Float32Array(width);
    const { aggregated, on_gpu } = lane.track;
    // A box would claim that the GPU was busy throughout a bin.
    const boxPixels = aggregated && on_gpu ? Infinity : BOX_PIXELS;
    for (let event = first; event < end; event++) {
      const x = (start[event] - from) * scale;
      const pixels = length[event] * scale;
      if (x + pixels < 0) continue;
      if (pixels >= boxPixels) {
        this.box(event, top + 2, height - 3, lane.track);
        continue;
      }
      // A pixel takes the colour of a highlighted event, or else of its longest piece of work.
      const work = label[event] >= plain;
      const score = 1 + (work ? 1 + length[event] : 0) + (highlighted?.[event] ? 1e15 : 0);
      for (let pixel = Math.max(Math.floor(x), 0); pixel <= x + pixels && pixel < width; pixel++) {
        const share = pixels ? (Math.min(x + pixels, pixel + 1) - Math.max(x, pixel)) / pixels : 1;
        if (work) covered[pixel] += share * scale * (aggregated ? busy[event] : length[event]);
        if (score > scores[pixel]) {
          scores[pixel] = score;
          chosen[pixel] = event;
        }
      }
    }
    this.marks(lane, chosen, covered, top + 2, height - 3);
    context.globalAlpha = 1;
  }

  /** Paints each pixel's chosen event. On a GPU's row, its height is how busy the pixel was. */
  marks(lane, chosen, covered, top, height) {
    const { scene, context } = this;
    let free = 0;
    for (let pixel = scene.width - 1; pixel >= 0; pixel--) {
      const event = chosen[pixel];
      if (event < 0) {
        free++;
        continue;
      }
      const strength = this.pickColour(event);
      const partly = lane.track.on_gpu && !scene.highlighted;
      const tall = partly ? height * clamp(0.3 + 0.7 * covered[pixel], 0, 1) : height;
      context.fillRect(pixel, top + height - tall, scene.length[event] ? 1 : clamp(free, 1, 3), tall);
      if (lane.track.role !== "gpu" && !lane.track.aggregated) {
        const next = event + 1 < lane.end ? scene.x(scene.start[event + 1]) : scene.width;
        const room = Math.min(next - pixel, free) - 10;
        context.globalAlpha = strength;
        this.text(scene.names.short(scene.label[event]), pixel + 6, top + height / 2, room, this.colours.muted);
      }
      free = 0;
    }
  }

  pickColour(event) {
    const { names, label, highlighted, sender } = this.scene;
    this.context.fillStyle = this.colours.hues[names.hue(label[event])] ?? this.colours.wait;
    // The call that sent the selected event stays legible.
    return (this.context.globalAlpha = !highlighted || highlighted[event] || event === sender ? 1 : DIMMED);
  }

  box(event, top, height, { table }) {
    const { scene, context, colours } = this;
    const [left, right] = this.onScreen(scene.start[event], scene.end(event));
    const label = scene.label[event];
    const strength = this.pickColour(event);
    // Ranges and calls are the backdrop of the work, and must not look like kernels.
    const pale = table === "ranges" || table === "calls";
    if (pale) context.globalAlpha *= PALE;
    context.beginPath();
    context.roundRect(left, top, right - left - 0.75, height, 2.5);
    context.fill();
    context.globalAlpha = strength;
    const x = Math.max(left, 0) + 5;
    const text = scene.count[event] > 1 ? `${count(scene.count[event])} ×` : scene.names.short(label);
    this.text(text, x, top + height / 2, right - x - 4, pale || scene.names.hue(label) < 0 ? colours.text : colours.ink);
  }

  text(text, x, y, room, colour) {
    if (room < LABEL_PIXELS) return;
    text = text.replace(/^void /, "");
    const width = (some) => this.context.measureText(some).width;
    if (width(text) > room) {
      const fitting = partitionPoint(1, text.length, (end) => width(`${text.slice(0, end)}…`) <= room);
      text = `${text.slice(0, fitting - 1)}…`;
    }
    this.context.fillStyle = colour;
    this.context.fillText(text, x, y + 0.5);
  }

  /** Depth is known only at each submit, so samples that lie far apart are not joined. */
  depth({ lane, top, height }) {
    const { scene, context } = this;
    const { start, depth, from, scale, width } = scene;
    const peaks = new Float64Array(width).fill(-1);
    const [first, end] = scene.between(lane, from, scene.to);
    for (let event = first; event < end; event++) {
      const pixel = Math.floor((start[event] - from) * scale);
      if (depth[event] > peaks[pixel]) peaks[pixel] = depth[event];
    }
    context.fillStyle = this.colours.accent;
    let next = Infinity;
    for (let pixel = width - 1; pixel >= 0; pixel--) {
      if (peaks[pixel] < 0) continue;
      const tall = 1.5 + ((height - 7) * peaks[pixel]) / (lane.track.peak || 1);
      const wide = next - pixel <= DEPTH_GAP_PIXELS ? next - pixel : 3;
      context.globalAlpha = 0.22;
      context.fillRect(pixel, top + height - 2 - tall, wide, tall);
      context.globalAlpha = 1;
      context.fillRect(pixel, top + height - 2 - tall, wide, 1.5);
      next = pixel;
    }
  }

  outline(event) {
    const { scene, context } = this;
    const { row } = scene.laneOf(event);
    if (!row) return;
    const [left, right] = this.onScreen(scene.start[event], scene.end(event));
    context.strokeStyle = this.colours.text;
    context.lineWidth = event === scene.selected ? 2 : 0.75;
    context.beginPath();
    context.roundRect(left - 1.5, row.top + 1, Math.max(right - left, 3) + 2, row.height - 1, 3);
    context.stroke();
  }

  arrows(top, bottom) {
    const { scene } = this;
    const { producers, waiters, twins } = scene;
    const inView = [];
    for (let at = 0; at < producers.length; at++) {
      const producer = producers[at];
      const waiter = waiters[at];
      const sent = scene.end(producer);
      // It points at the moment when the wait could end.
      const received = clamp(sent, scene.start[waiter], scene.end(waiter));
      if (Math.max(sent, received) < scene.from || Math.min(sent, received) > scene.to) continue;
      const from = scene.laneOf(producer).row;
      const to = from && scene.laneOf(waiter).row;
      if (!to || Math.max(from.top, to.top) + from.height < top || Math.min(from.top, to.top) > bottom) continue;
      const own = twins.includes(producer) || twins.includes(waiter);
      if (own || inView.length <= MOST_ARROWS) inView.push({ sent, received, from, to, own });
    }
    const crowded = inView.length > MOST_ARROWS;
    for (const arrow of inView) if (arrow.own || !crowded) this.arrow(arrow);
    return { drawn: crowded ? 0 : inView.length, crowded };
  }

  arrow({ sent, received, from, to, own }) {
    const { context } = this;
    const [x0, x1] = this.onScreen(sent, received);
    const [y0, y1] = [from, to].map((row) => row.top + row.height / 2);
    const bend = clamp(Math.abs(x1 - x0) / 2, 12, 80);
    context.strokeStyle = context.fillStyle = this.colours.text;
    context.globalAlpha = own ? 1 : 0.4;
    context.lineWidth = own ? 1.75 : 1;
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo(x0 + bend, y0, x1 - bend - 5, y1, x1 - 5, y1);
    context.stroke();
    context.beginPath();
    context.moveTo(x1, y1);
    context.lineTo(x1 - 6, y1 - 3.5);
    context.lineTo(x1 - 6, y1 + 3.5);
    context.fill();
  }
}

/** Whether a row has a line above it. The rows of one queue belong together. */
function startsBlock({ type, lane }) {
  return type === "group" || (type === "lane" && lane === lane.track.lanes[0] && !lane.track.follows);
}
