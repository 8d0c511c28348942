// The timeline's mouse, wheel, touch and keys.

const DRAG_PIXELS = 4;
const KEY_ZOOM = 1.6;
const KEY_HELP = [
  ["wheel, W S", "zoom"],
  ["drag, A D", "pan"],
  ["Shift+drag", "zoom to a stretch"],
  ["click, ← → ↑ ↓", "select"],
  ["F", "focus"],
  ["0", "whole run"],
];

function connectControls(timeline) {
  const { scene, plot, ruler, minimap, node } = timeline;
  const chooseInView = (press) => chooseStretch(timeline, press, (x) => scene.time(x));
  onDrag(timeline, plot, (press) => (press.shiftKey ? chooseInView(press) : grab(timeline, press)));
  onDrag(timeline, ruler, chooseInView);
  onDrag(timeline, minimap.canvas, (press) => chooseStretch(timeline, press, (x) => minimap.time(x)));
  for (const canvas of [plot, ruler]) {
    canvas.addEventListener("wheel", (wheel) => onWheel(timeline, wheel), { passive: false });
  }
  plot.addEventListener("pointermove", (pointer) => (pointer.buttons ? hideTooltip() : timeline.hover(pointer)));
  plot.addEventListener("pointerleave", hideTooltip);
  plot.addEventListener("dblclick", () => timeline.focusSelected());
  node.addEventListener("keydown", (key) => onKey(timeline, key));
}

/** `begin` gets the press, and returns what to do on a `move`, a `drop`, or a `click` in place. */
function onDrag(timeline, canvas, begin) {
  canvas.addEventListener("pointerdown", (press) => {
    if (press.button) return;
    canvas.setPointerCapture(press.pointerId);
    timeline.drag = { x: press.clientX, y: press.clientY, moved: false, ...begin(press) };
  });
  canvas.addEventListener("pointermove", (pointer) => {
    const { drag } = timeline;
    if (!drag) return;
    drag.moved ||= Math.hypot(pointer.clientX - drag.x, pointer.clientY - drag.y) > DRAG_PIXELS;
    if (drag.moved) drag.move(pointer);
  });
  canvas.addEventListener("pointerup", (pointer) => timeline.drag?.[timeline.drag.moved ? "drop" : "click"]?.(pointer));
  canvas.addEventListener("lostpointercapture", () => endDrag(timeline));
}

function endDrag(timeline) {
  timeline.drag = timeline.scene.choice = null;
  timeline.redraw();
}

function grab(timeline, press) {
  const { scene, scroller } = timeline;
  let last = press;
  return {
    move(pointer) {
      scene.pan(last.clientX - pointer.clientX);
      scroller.scrollTop += last.clientY - pointer.clientY;
      last = pointer;
      timeline.redraw();
    },
    click: (pointer) => timeline.click(pointer),
  };
}

function chooseStretch(timeline, press, timeAt) {
  const { scene } = timeline;
  const anchor = timeAt(press.offsetX);
  const show = (from, to) => {
    scene.show(from, to);
    timeline.redraw();
  };
  return {
    move({ offsetX }) {
      scene.choice = { from: Math.min(anchor, timeAt(offsetX)), to: Math.max(anchor, timeAt(offsetX)) };
      timeline.redraw();
    },
    drop: () => show(scene.choice.from, scene.choice.to),
    click: () => show(anchor - (scene.to - scene.from) / 2, anchor + (scene.to - scene.from) / 2),
  };
}

function onWheel(timeline, wheel) {
  const { scene } = timeline;
  const pixels = wheel.deltaMode ? 30 : 1;
  const sideways = wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
  // When fully zoomed out, the wheel scrolls the page, so that the timeline does not trap it.
  if (!sideways && !wheel.ctrlKey && wheel.deltaY > 0 && scene.showsAll) return;
  wheel.preventDefault();
  if (sideways) scene.pan((wheel.deltaX || wheel.deltaY) * pixels);
  else scene.zoom(2 ** clamp((-wheel.deltaY * pixels) / (wheel.ctrlKey ? 60 : 200), -2, 2), wheel.offsetX);
  hideTooltip();
  timeline.redraw();
}

function onKey(timeline, key) {
  if (key.target.matches("input")) {
    if (key.key === "Enter") timeline.leave(key.target);
    return;
  }
  const { scene } = timeline;
  const zoomIn = () => timeline.zoom(KEY_ZOOM);
  const zoomOut = () => timeline.zoom(1 / KEY_ZOOM);
  const action = {
    w: zoomIn,
    "+": zoomIn,
    "=": zoomIn,
    s: zoomOut,
    "-": zoomOut,
    a: () => scene.pan(-scene.width / 6),
    d: () => scene.pan(scene.width / 6),
    0: () => scene.showAll(),
    f: () => timeline.focusSelected(),
    arrowleft: () => timeline.step(-1),
    arrowright: () => timeline.step(1),
    arrowup: () => timeline.changeLane(-1),
    arrowdown: () => timeline.changeLane(1),
    escape: () => (timeline.drag ? endDrag(timeline) : timeline.clear()),
  }[key.key.toLowerCase()];
  if (!action || key.ctrlKey || key.metaKey || key.altKey) return;
  key.preventDefault();
  action();
  timeline.redraw();
}
