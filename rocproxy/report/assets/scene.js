// What the timeline holds, where each row of it lies, and which stretch of time is in view.

const ROW_HEIGHTS = { group: 26, lane: 22, depth: 28 };
const OPEN_GROUPS = 8; // With more processes than this, each starts as one row.
const NARROWEST_NS = 20;
const REACH_PIXELS = 6;

class Scene {
  constructor({ groups, tracks, origin, span, opening, nouns }, tables, names) {
    Object.assign(this, { names, nouns, origin, span: Math.max(span, NARROWEST_NS), width: 1, filter: "" });
    // The fields of EVENT in events.py. Times count from the first event, at `origin` on the axis.
    for (const [key, column] of Object.entries(tables.events)) this[key] = column.numbers();
    this.producers = tables.arrows.producer?.numbers() ?? [];
    this.waiters = tables.arrows.waiter?.numbers() ?? [];
    this.groups = groups.map((group) => ({ ...group, open: groups.length <= OPEN_GROUPS, tracks: [] }));
    this.lanes = [];
    for (const track of tracks) this.addTrack(track);
    this.selected = null;
    this.layOut();
    const [from, to] = opening ?? [0, this.span];
    this.show(from - (to - from) / 100, to + (to - from) / 100);
  }

  addTrack(track) {
    track.group = this.groups[track.group];
    track.group.tracks.push(track);
    track.lanes = track.lanes.map(([first, end]) => {
      let longest = 0;
      for (let event = first; event < end; event++) longest = Math.max(longest, this.length[event]);
      return { track, first, end, longest };
    });
    this.lanes.push(...track.lanes);
  }

  /** Lists the rows that are not folded away or filtered out, and gives each lane its row. */
  layOut() {
    this.rows = [];
    this.height = 0;
    const add = (type, fields) => {
      this.rows.push({ type, top: this.height, height: ROW_HEIGHTS[type], ...fields });
      this.height += ROW_HEIGHTS[type];
      return this.rows.at(-1);
    };
    for (const lane of this.lanes) lane.row = null;
    for (const group of this.groups) {
      const matches = (track) => `${group.title} ${track.title}`.toLowerCase().includes(this.filter);
      const tracks = group.tracks.filter(matches);
      if (tracks.length && this.groups.length > 1) add("group", { group });
      for (const track of group.open ? tracks : []) {
        for (const lane of track.lanes) lane.row = add("lane", { lane });
        if (track.peak !== null) add("depth", { lane: track.lanes[0] });
      }
    }
  }

  rowsBetween(top, bottom) {
    const before = (y) => partitionPoint(0, this.rows.length, (at) => this.rows[at].top <= y);
    return this.rows.slice(Math.max(before(top) - 1, 0), before(bottom)).filter((row) => row.top + row.height > top);
  }

  laneOf(event) {
    return this.lanes[partitionPoint(0, this.lanes.length, (at) => this.lanes[at].end <= event)];
  }

  end(event) {
    return this.start[event] + this.length[event];
  }

  /** Returns the bounds of a run of events that includes all those between two times. */
  between({ first, end, longest }, from, to) {
    return [
      partitionPoint(first, end, (event) => this.start[event] < from - longest),
      partitionPoint(first, end, (event) => this.start[event] <= to),
    ];
  }

  /** Returns the event of a lane that is closest to `time`, if one is `within` that far. */
  nearest(lane, time, within = Infinity, handicap = () => 0) {
    const [first, end] = this.between(lane, time - within, time + within);
    let found = null;
    for (let event = first; event < end; event++) {
      const distance = Math.max(this.start[event] - time, time - this.end(event), 0) + handicap(event);
      if (distance < within) [found, within] = [event, distance];
    }
    return found;
  }

  /** Returns the event at `x`, or null. As in painting, barriers and dimmed events give way. */
  pointedAt(lane, x) {
    const { label, highlighted, names, scale } = this;
    const yields = (event) => (highlighted ? !highlighted[label[event]] : label[event] < names.plain);
    return this.nearest(lane, this.time(x), REACH_PIXELS / scale, (event) => (2 * yields(event)) / scale);
  }

  /** Returns the event of a queue that starts or ends closest to `time`, if it has any. */
  boundaryOn(queue, time) {
    const distance = (event) => Math.min(Math.abs(this.start[event] - time), Math.abs(this.end(event) - time));
    const lanes = this.lanes.filter(({ track }) => track.queue === queue);
    return lanes.map((lane) => this.nearest(lane, time)).sort((a, b) => distance(a) - distance(b))[0];
  }

  /** Returns the events at the other ends of an event's arrows. */
  linked(event) {
    return {
      producers: [...this.producers.filter((_, arrow) => this.waiters[arrow] === event)],
      waiters: [...this.waiters.filter((_, arrow) => this.producers[arrow] === event)],
    };
  }

  /** Pixels per nanosecond. */
  get scale() {
    return this.width / (this.to - this.from);
  }

  get margin() {
    return this.span / 100;
  }

  get showsAll() {
    return this.to - this.from >= this.span + 1.99 * this.margin;
  }

  x(time) {
    return (time - this.from) * this.scale;
  }

  time(x) {
    return this.from + x / this.scale;
  }

  show(from, to) {
    const extent = clamp(to - from, NARROWEST_NS, this.span + 2 * this.margin);
    this.from = clamp((from + to - extent) / 2, -this.margin, this.span + this.margin - extent);
    this.to = this.from + extent;
  }

  showAll() {
    this.show(-this.margin, this.span + this.margin);
  }

  /** Magnifies by `factor`, and keeps the moment under `x` where it is. */
  zoom(factor, x = this.width / 2) {
    const time = this.time(x);
    factor = Math.min(factor, (this.to - this.from) / NARROWEST_NS);
    this.show(time - (time - this.from) / factor, time + (this.to - time) / factor);
  }

  pan(pixels) {
    this.show(this.time(pixels), this.time(this.width + pixels));
  }
}

/** Returns the first number from `first` for which `isBefore` is false, or else `end`. */
function partitionPoint(first, end, isBefore) {
  while (first < end) {
    const middle = (first + end) >>> 1;
    if (isBefore(middle)) first = middle + 1;
    else end = middle;
  }
  return first;
}
