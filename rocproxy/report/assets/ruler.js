// Draws the miniature of the whole run and the time axis, above the timeline's rows.

const MINIMAP_HEIGHT = 34;
const RULER_HEIGHT = 24;
const TICK_PIXELS = 105;

function rulerTicks(scene) {
  const least = Math.max(TICK_PIXELS / scene.scale, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const times = [];
  const first = Math.ceil((scene.origin + scene.from) / step) * step - scene.origin;
  for (let time = first; time <= scene.to; time += step) times.push(time);
  return { step, times };
}

function paintRuler(canvas, scene, colours) {
  const context = clearedContext(canvas, scene.width, RULER_HEIGHT);
  const { step, times } = rulerTicks(scene);
  for (const time of times) {
    const x = Math.round(scene.x(time));
    const text = moment(scene.origin + time, step, scene.origin + scene.to);
    context.fillStyle = colours.line;
    context.fillRect(x, 6, 1, RULER_HEIGHT);
    context.fillStyle = colours.muted;
    if (x + 5 + context.measureText(text).width < scene.width) context.fillText(text, x + 5, 13);
  }
}

/** Returns how many events of `lanes` start in each pixel. While some are highlighted, only those. */
function activity(scene, lanes, from, to) {
  const { start, highlighted, width } = scene;
  const counts = new Float64Array(width);
  const scale = width / (to - from);
  for (const lane of lanes) {
    const [first, end] = scene.between(lane, from, to);
    for (let event = first; event < end; event++) {
      const pixel = Math.floor((start[event] - from) * scale);
      if (pixel >= 0 && (!highlighted || highlighted[event])) counts[pixel] += scene.count[event];
    }
  }
  return counts;
}

function paintActivity(context, counts, colour, top, height) {
  const most = counts.reduce((a, b) => Math.max(a, b));
  context.fillStyle = colour;
  context.globalAlpha = 0.6;
  counts.forEach((events, pixel) => {
    const tall = events && Math.max(2, height * Math.sqrt(events / most));
    context.fillRect(pixel, top + height - tall, 1, tall);
  });
  context.globalAlpha = 1;
}

class Minimap {
  constructor(scene) {
    this.scene = scene;
    this.canvas = element("canvas.minimap", { title: "The whole run. Drag to choose a stretch of it." });
  }

  time(x) {
    const { span, margin, width } = this.scene;
    return (x / width) * (span + 2 * margin) - margin;
  }

  paint(colours) {
    const { scene } = this;
    const [from, to] = [this.time(0), this.time(scene.width)];
    if (this.counts?.length !== scene.width || this.highlighted !== scene.highlighted) {
      this.highlighted = scene.highlighted;
      this.counts = activity(scene, scene.lanes, from, to);
    }
    const context = clearedContext(this.canvas, scene.width, MINIMAP_HEIGHT);
    paintActivity(context, this.counts, colours.accent, 5, MINIMAP_HEIGHT - 5);
    if (scene.showsAll) return;
    const [left, right] = [scene.from, scene.to].map((time) => ((time - from) / (to - from)) * scene.width);
    context.fillStyle = colours.card;
    context.globalAlpha = 0.55;
    context.fillRect(0, 0, left, MINIMAP_HEIGHT);
    context.fillRect(right, 0, scene.width, MINIMAP_HEIGHT);
    context.globalAlpha = 1;
    context.strokeStyle = colours.accent;
    context.lineWidth = 1.5;
    context.strokeRect(left, 1, Math.max(right - left, 1), MINIMAP_HEIGHT - 2);
  }
}
