// Shows the selected event, with every column that the trace has for it. Nothing is rounded.

const ADDRESS = /signal|kernarg|kernel_object|correlation|mask|^(header|source|destination|src|dst|team|psync|work|status|handle)$/;
const CONDITIONS = ["==", "!=", "<", ">="];
const MOST_LINKS = 6;
const USE_A_WINDOW = "Report a stretch with --window to see each event.";
const HOST_TIMES = ["time", "start", "end"];

class Inspector {
  constructor(scene, { records, origins }, goTo) {
    Object.assign(this, { scene, records, origins, goTo });
    this.node = element("div.inspector", { "aria-live": "polite" });
  }

  async show(event) {
    if (event === null) return fill(this.node);
    const { scene } = this;
    const { track } = scene.laneOf(event);
    const row = scene.record[event];
    const fields = track.aggregated ? this.aggregate(event, track) : await this.record(track.table, row);
    const counterRow = scene.column("counter_rows", track.table)?.[row] ?? UNKNOWN;
    const counters = counterRow === UNKNOWN ? [] : await this.record("counters", counterRow);
    if (scene.selected !== event) return;
    const label = scene.label[event];
    const title = track.aggregated
      ? eventTitle(scene, event)
      : expandableName(scene.names, label, scene.names.swatch(label));
    const { producers, waiters } = scene.linked();
    const isTime = ([name]) => HOST_TIMES.includes(name);
    fill(
      this.node,
      element(
        "header",
        {},
        element("h3", {}, title),
        element("span.muted", {}, eventTimes(scene, event)),
        element("small.muted", {}, "counted from the start of the trace, as on the ruler"),
      ),
      track.aggregated ? this.binPath(event, track) : this.path(event, track, new Map(fields)),
      this.links("Sent", scene.sentBy(event)),
      this.links("Waits for", producers),
      this.links("Awaited by", waiters),
      fieldList(null, fields.filter((field) => !isTime(field))),
      fieldList("Counters", counters),
      fieldList("On the host's clock, as in the trace's tables", fields.filter(isTime)),
      track.aggregated && element("p.muted.lacks", {}, `This is a bin of time. ${USE_A_WINDOW}`),
    );
  }

  /** Returns the way from the program's line to its call, to the packet or copy, and to the GPU. */
  path(event, { table }, fields) {
    const { scene } = this;
    const step = (one, text) => {
      const node = button(text, () => this.goTo(one));
      node.ariaCurrent = one === event ? "step" : null;
      return node;
    };
    const call = table === "calls" ? event : scene.sender;
    const code = (name) => fields.has(name) && element("code", {}, fields.get(name).cloneNode(true));
    // A call that is in a bin has no event to lead to.
    const steps = present([code("site"), call === null ? code("api") : step(call, eventTitle(scene, call))]);
    for (const twin of table === "calls" ? [] : scene.twins) {
      const { role, title } = scene.laneOf(twin).track;
      const ran = scene.length[twin] ? ` for ${duration(scene.length[twin])}` : "";
      if (role !== "stream") steps.push(step(twin, { sent: `submitted to ${title}`, gpu: `on the GPU${ran}` }[role] ?? title + ran));
    }
    return pathLine(null, steps);
  }

  /** Returns the line and the call behind the one event that a bin is named after. */
  binPath(bin, { table }) {
    const { names, record, label } = this.scene;
    const ids = [...this.origins[record[bin]], table === "calls" ? null : label[bin]];
    const steps = ids.filter((id) => id !== null).map((id) => element("code", {}, expandableName(names, id)));
    return pathLine("One of them:", steps);
  }

  links(title, events) {
    const { scene } = this;
    const link = (event) => button(`${eventTitle(scene, event)} · ${scene.laneOf(event).track.title}`, () => this.goTo(event));
    const more = events.length > MOST_LINKS && `and ${count(events.length - MOST_LINKS)} more`;
    return events.length && element("p.links", {}, title, events.slice(0, MOST_LINKS).map(link), more);
  }

  aggregate(event, track) {
    const { scene } = this;
    return present([
      [["among them", expandableName(scene.names, scene.label[event])]],
      track.on_gpu && [["kernel time", duration(scene.busy[event])]],
      track.peak !== null && [["peak depth", count(scene.depth[event])]],
    ]);
  }

  /** Returns the names and values of a table's row. Its block is unpacked only now. */
  async record(table, row) {
    const firsts = this.records[table];
    const block = partitionPoint(0, firsts.length, (at) => firsts[at] <= row) - 1;
    const columns = (await unpack(`${table}-${block}`)).tables.rows;
    const values = {};
    for (const [name, column] of Object.entries(columns)) {
      const value = column.exact(row - firsts[block]);
      if (value === null || (value === 0n && name.startsWith("dep_signal"))) continue;
      values[name] = column.isText ? expandableName(this.scene.names, Number(value)) : value;
    }
    return Object.keys(values).flatMap((name) => decoded(name, values));
  }
}

function pathLine(title, steps) {
  return steps.length > 1 && element("p.path", {}, title, steps.flatMap((one, at) => [at && "→", one]));
}

function fieldList(title, fields) {
  const field = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return fields.length && [title && element("h4", {}, title), element("dl", {}, fields.map(field))];
}

/** Returns the lines for one column, or none if another column's line includes it. */
function decoded(name, values) {
  const value = values[name];
  const axes = (prefix) => [..."xyz"].map((axis) => values[`${prefix}_${axis}`] ?? 1n);
  const shape = (sizes, noun) => `${sizes.map(count).join(" × ").replace(/( × 1)+$/, "")} ${noun}`;
  if (typeof value !== "bigint") return [[name, value]];
  if (/^(grid|workgroup)_[yz]$/.test(name)) return [];
  if (name === "grid_x") return [["grid", shape(axes("grid"), "work-items")]];
  if (name === "workgroup_x") {
    const [grid, group] = [axes("grid"), axes("workgroup")];
    const blocks = group.map((items, axis) => items && (grid[axis] + items - 1n) / items);
    const lines = [["workgroup", shape(group, "work-items")]];
    return "grid_x" in values ? [...lines, ["blocks", shape(blocks, "")]] : lines;
  }
  if (ADDRESS.test(name)) return [[name, `0x${BigInt.asUintN(64, value).toString(16)}`]];
  if (HOST_TIMES.includes(name)) return [[name, `${value} ns`]];
  if (["bytes", "lds", "scratch"].includes(name)) return [[name, plural(value, "byte")]];
  if (["barrier", "open", "whole", "blocking", "captured", "by_rccl"].includes(name)) return [[name, value ? "yes" : "no"]];
  return [[name, (name === "wait_condition" && CONDITIONS[value]) || String(value)]];
}

function eventTitle(scene, event) {
  const { track } = scene.laneOf(event);
  return track.aggregated ? plural(scene.count[event], ...scene.nouns[track.table]) : scene.names.short(scene.label[event]);
}

function eventTimes(scene, event) {
  const { track } = scene.laneOf(event);
  const [at, length] = [moment(scene.origin + scene.start[event], 1), scene.length[event]];
  if (scene.endless.has(event)) return `from ${at}, with no recorded end`;
  if (track.role === "sent" ? !track.aggregated : track.role === "stream" && !length) return `submitted at ${at}`;
  return length ? `${duration(length)} from ${at}` : `at ${at}`;
}
