// The report's tables.

const PACKET_COUNTS = [
  { key: "packets", title: "Packets", bar: true },
  { key: "dispatches", title: "Dispatches" },
  { key: "barriers", title: "Barriers" },
];

const TABLES = {
  kernels: {
    title: "Kernels",
    search: "Search kernels",
    highlights: "kernel",
    columns: [
      { key: "kernel", title: "Kernel", name: true, swatch: true, always: true, missing: "no symbol was seen" },
      { key: "origin", title: "Origin", text: true },
      { key: "dispatches", title: "Dispatches" },
      { key: "timed", title: "Timed" },
      { key: "total_ns", title: "GPU time", format: duration },
      { key: "share", title: "Share", format: percent, bar: true },
      { key: "mean_ns", title: "Mean", format: duration },
      { key: "min_ns", title: "Min", format: duration },
      { key: "max_ns", title: "Max", format: duration },
      { key: "latency_mean_ns", title: "Latency", format: duration },
    ],
  },
  counters: {
    title: "Work of kernels",
    search: "Search kernels",
    highlights: "kernel",
    columns: [
      { key: "kernel", title: "Kernel", name: true, swatch: true, always: true, missing: "no symbol was seen" },
      { key: "waves", title: "Waves" },
      { key: "instructions", title: "Instructions", bar: true },
      { key: "bytes_read", title: "Read", format: size },
      { key: "bytes_written", title: "Written", format: size },
      { key: "scalar_instructions", title: "Scalar" },
      { key: "vector_instructions", title: "Vector" },
      { key: "matrix_instructions", title: "Matrix" },
      { key: "scalar_memory_instructions", title: "Scalar memory" },
      { key: "vector_memory_instructions", title: "Vector memory" },
      { key: "lds_instructions", title: "LDS" },
      { key: "branch_instructions", title: "Branch" },
      { key: "control_instructions", title: "Control" },
    ],
  },
  steps: {
    title: "Repeated steps",
    highlights: "kernel",
    columns: [
      { key: "kernel", title: "Starts with", name: true, swatch: true },
      { key: "length", title: "Kernels" },
      { key: "repeats", title: "Repeats" },
      { key: "replays", title: "As a graph" },
      { key: "launches", title: "Launches in all queues", bar: true },
      { key: "rank", title: "Rank", format: String },
      { key: "queue", title: "Queue", format: String },
    ],
  },
  idle: {
    title: "Idle time",
    columns: [
      { key: "cause", title: "Cause", text: true },
      { key: "idle_ns", title: "Idle", format: duration, bar: true },
      { key: "gaps", title: "Gaps" },
      { key: "rank", title: "Rank", format: String },
      { key: "gpu", title: "GPU" },
      { key: "queue", title: "Queue", format: String },
    ],
  },
  call_sites: {
    title: "Call sites",
    search: "Search call sites",
    columns: [
      { key: "site", title: "Site", name: true, always: true, missing: "no stack" },
      { key: "api", title: "Call", name: true },
      ...PACKET_COUNTS,
    ],
  },
  ranges: {
    title: "Ranges",
    search: "Search ranges",
    columns: [{ key: "range", title: "Range", name: true }, ...PACKET_COUNTS],
  },
  copies: {
    title: "Copies",
    columns: [
      { key: "direction", title: "Direction", text: true },
      { key: "copies", title: "Copies" },
      { key: "bytes", title: "Bytes", format: size, bar: true },
      { key: "total_ns", title: "Time", format: duration },
    ],
  },
  queues: {
    title: "Queues",
    columns: [
      { key: "queue", title: "Queue", format: String },
      { key: "rank", title: "Rank", format: String },
      { key: "pid", title: "PID", format: String },
      { key: "gpu", title: "GPU" },
      { key: "agent", title: "Target", text: true },
      ...PACKET_COUNTS,
      { key: "peak_depth", title: "Peak depth" },
      { key: "size", title: "Slots" },
      { key: "busy_ns", title: "Busy", format: duration },
      { key: "idle_ns", title: "Idle", format: duration },
    ],
  },
  ranks: {
    title: "Ranks",
    columns: [{ key: "rank", title: "Rank", format: String }, { key: "queues", title: "Queues" }, ...PACKET_COUNTS],
  },
};

function tableSection(id, overview, names, timeline) {
  const { title, columns, search, highlights } = TABLES[id];
  const table = overview.tables[id];
  if (!table.rows.length) return null;
  const show = (row) =>
    row[highlights] !== null &&
    button("Show", () => timeline.highlightName(row[highlights]), "Highlight on the timeline");
  const timed = columns.some(({ key, format }) => format === duration && table.rows.some((row) => row[key] != null));
  const remark = timed && overview.simulated && "The times are simulated, and mean nothing.";
  const action = timeline && highlights && show;
  return section(id, title, remark, new Table(names, table, columns, { search, action }).node);
}
