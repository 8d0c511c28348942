// What the timeline holds, where each row of it lies, and which stretch of time is in view.

const ROW_HEIGHTS = { group: 26, lane: 22, depth: 28 };
const OPEN_GROUPS = 8; // With more processes than this, each starts as one row.
const NARROWEST_NS = 20;
const REACH_PIXELS = 6;
const UNKNOWN = -1; // As in events.py.

class Scene {
  constructor({ groups, tracks, origin, span, opening, nouns }, tables, names) {
    Object.assign(this, { names, nouns, origin, span: Math.max(span, NARROWEST_NS), width: 1, filter: "" });
    // The fields of EVENT in events.py. Times count from the first event, at `origin` on the axis.
    for (const [key, column] of Object.entries(tables.events)) this[key] = column.numbers();
    this.endless = new Set();
    for (let event = 0; (event = this.length.indexOf(UNKNOWN, event)) >= 0; event++) {
      this.endless.add(event);
      this.length[event] = span - this.start[event];
    }
    Object.assign(this, { tracks, tables, isAggregated: tracks.some((track) => track.aggregated) });
    this.producers = tables.arrows.producer?.numbers() ?? [];
    this.waiters = tables.arrows.waiter?.numbers() ?? [];
    this.groups = groups.map((group) => ({ ...group, open: groups.length <= OPEN_GROUPS, tracks: [] }));
    this.lanes = [];
    for (const track of tracks) this.addTrack(track);
    this.select(null);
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
    const kept = this.filtered();
    for (const group of this.groups) {
      const tracks = group.tracks.filter((track) => kept.has(track));
      if (tracks.length && this.groups.length > 1) add("group", { group });
      for (const track of group.open ? tracks : []) {
        for (const lane of track.lanes) lane.row = add("lane", { lane });
        if (track.peak !== null) add("depth", { lane: track.lanes[0] });
      }
    }
  }

  /** Returns the tracks that the filter keeps. "rank 1" keeps rank 10 only if there is no rank 1. */
  filtered() {
    const having = (text) =>
      this.tracks.filter(({ group, title }) => `${group.title} ${title} `.toLowerCase().includes(text));
    const exact = /\d$/.test(this.filter) ? having(`${this.filter} `) : [];
    return new Set(exact.length ? exact : having(this.filter));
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

  inView(event) {
    return this.end(event) >= this.from && this.start[event] <= this.to;
  }

  /** Returns how far `time` lies outside an event. */
  distance(event, time) {
    return Math.max(this.start[event] - time, time - this.end(event), 0);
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
      const distance = this.distance(event, time) + handicap(event);
      if (distance < within) [found, within] = [event, distance];
    }
    return found;
  }

  /** Returns the event at `x`, or null. As in painting, barriers and dimmed events give way. */
  pointedAt(lane, x) {
    const { label, highlighted, names, scale } = this;
    const yields = (event) => (highlighted ? !highlighted[event] : label[event] < names.plain);
    return this.nearest(lane, this.time(x), REACH_PIXELS / scale, (event) => (2 * yields(event)) / scale);
  }

  /** Returns the event of a queue that starts or ends closest to `time`, if it has any. */
  boundaryOn(queue, time) {
    const distance = (event) => Math.min(Math.abs(this.start[event] - time), Math.abs(this.end(event) - time));
    const lanes = this.lanes.filter(({ track }) => track.queue === queue);
    return lanes.map((lane) => this.nearest(lane, time)).sort((a, b) => distance(a) - distance(b))[0];
  }

  /** Highlights the events that have certain names, given a flag for each name, or else null. */
  highlight(names) {
    this.highlighted = names && new Uint8Array(this.label.length);
    if (!names) return;
    for (let event = 0; event < this.label.length; event++) this.highlighted[event] = names[this.label[event]];
    // A bin has one name, so a rare kernel may have no bin that is named after it.
    const [labels, tracks, starts] = ["label", "track", "start"].map((key) => this.column("first_launches", key));
    labels?.forEach((label, at) => {
      if (!names[label]) return;
      const { first, end } = this.tracks[tracks[at]].lanes[0];
      this.highlighted[partitionPoint(first, end, (bin) => this.start[bin] <= starts[at]) - 1] = 1;
    });
  }

  get showsHighlighted() {
    return this.lanes.some((lane) => {
      const [first, end] = this.between(lane, this.from, this.to);
      return this.highlighted.subarray(first, end).some((flag, at) => flag && this.inView(first + at));
    });
  }

  /** Returns the highlighted event that is closest to the view's middle, on a GPU's row if any is. */
  nearestHighlighted() {
    const middle = (this.from + this.to) / 2;
    for (const lanes of [this.lanes.filter(({ track }) => track.role === "gpu"), this.lanes]) {
      let [found, least] = [null, Infinity];
      for (const { first, end } of lanes) {
        for (let event = first; event < end; event++) {
          const distance = this.highlighted[event] ? this.distance(event, middle) : Infinity;
          if (distance < least) [found, least] = [event, distance];
        }
      }
      if (found !== null) return found;
    }
    return null;
  }

  /** Returns a column that is unpacked on first use, or undefined if the page lacks it. */
  column(table, name) {
    const column = this.tables[table][name];
    return column && (column.unpacked ??= column.numbers());
  }

  /** `twins` are the events that show the selected one's row, and `sender` is the call that sent it. */
  select(event) {
    Object.assign(this, { selected: event, twins: [], sender: null });
    if (event === null) return;
    const { group, table, aggregated } = this.laneOf(event).track;
    const row = this.record[event];
    this.twins = aggregated ? [event] : this.eventsOf(group, table, (other) => other === row);
    const sender = this.column("senders", table)?.[row] ?? UNKNOWN;
    if (sender !== UNKNOWN) this.sender = sender;
  }

  /** Returns a process's events of one table whose rows pass a test, in the order of their tracks. */
  eventsOf(group, table, isWanted) {
    const found = [];
    for (const { first, end } of group.tracks.flatMap((track) => (track.table === table ? track.lanes : []))) {
      for (let event = first; event < end; event++) if (isWanted(this.record[event])) found.push(event);
    }
    return found;
  }

  /** Returns one event for each packet and copy that a call sent. */
  sentBy(call) {
    const { group, table } = this.laneOf(call).track;
    if (table !== "calls") return [];
    return ["packets", "copies"].flatMap((sent) => {
      const senders = this.column("senders", sent);
      const events = senders ? this.eventsOf(group, sent, (row) => senders[row] === call) : [];
      const own = events.filter((event) => this.laneOf(event).track.role !== "stream");
      // A packet's event on the GPU comes later, and so replaces that of its submission.
      return [...new Map(own.map((event) => [this.record[event], event])).values()];
    });
  }

  /** Returns the events at the other ends of the selected event's arrows. */
  linked() {
    return {
      producers: [...this.producers.filter((_, arrow) => this.twins.includes(this.waiters[arrow]))],
      waiters: [...this.waiters.filter((_, arrow) => this.twins.includes(this.producers[arrow]))],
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
