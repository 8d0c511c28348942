// The report's tables.

const PACKET_COUNTS = [
  { key: "packets", title: "Packets", bar: true },
  { key: "dispatches", title: "Dispatches" },
  { key: "barriers", title: "Barriers" },
];

const OWNERS = [
  { key: "rank", title: "Rank", format: String },
  { key: "pid", title: "PID", format: String },
];

const MEMORY_PLACE = [
  { key: "memory", title: "Memory", text: true },
  { key: "gpu", title: "GPU" },
];

// `sumsGpuTimes` marks the tables whose figures leave out the work that has no time.
const TABLES = {
  kernels: {
    title: "Kernels",
    sumsGpuTimes: true,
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
  apis: {
    title: "Calls",
    remark: "The host's time in each function of HIP or RCCL.",
    search: "Search functions",
    columns: [
      { key: "api", title: "Function", name: true },
      { key: "calls", title: "Calls" },
      { key: "captured", title: "Captured", optional: true },
      { key: "failed", title: "Failed", optional: true },
      { key: "unfinished", title: "Never returned", optional: true },
      { key: "total_ns", title: "Total", format: duration, bar: true },
      { key: "mean_ns", title: "Mean", format: duration },
      { key: "max_ns", title: "Max", format: duration },
      { key: "blocked_ns", title: "Blocking", format: duration, optional: true },
      { key: "packets", title: "Packets", optional: true },
    ],
  },
  gaps: {
    title: "Longest gaps",
    stretches: true,
    columns: [
      { key: "explanation", title: "The host was in", text: true, prose: true },
      { key: "range", title: "Range", name: true },
      ...OWNERS,
      { key: "start", title: "From", format: (time) => moment(time, 1e5) },
      { key: "duration", title: "Gap", format: duration, bar: true },
      { key: "cause_ns", title: "In that cause", format: duration },
    ],
  },
  streams: {
    title: "Streams",
    remark: "Stream 0 is the null stream.",
    columns: [
      { key: "stream", title: "Stream", format: String },
      ...OWNERS,
      { key: "gpus", title: "GPU", text: true },
      { key: "queues", title: "On queue", text: true },
      { key: "launches", title: "Launches", optional: true },
      { key: "graph_launches", title: "Graphs", optional: true },
      { key: "kernels", title: "Kernels", optional: true, bar: true },
      { key: "copies", title: "Copies", optional: true },
      { key: "fills", title: "Fills", optional: true },
      { key: "records", title: "Events", optional: true },
      { key: "waits", title: "Waits", optional: true },
      { key: "callbacks", title: "Callbacks", optional: true },
      { key: "synchronizations", title: "Syncs", optional: true },
      { key: "copied_bytes", title: "Copied", format: size, optional: true },
      { key: "kernel_ns", title: "Kernel time", format: duration },
      { key: "kernel", title: "Most launched", name: true, swatch: true },
    ],
  },
  graphs: {
    title: "Graphs",
    columns: [
      { key: "launched", title: "Launched", text: true },
      { key: "calls", title: "Calls" },
      { key: "kernels", title: "Kernels", bar: true },
      { key: "packets", title: "Packets" },
      { key: "doorbells", title: "Doorbells" },
      { key: "host_ns", title: "Host time", format: duration },
      { key: "median_ns", title: "Median call", format: duration },
    ],
  },
  collectives: {
    title: "RCCL",
    columns: [
      { key: "operation", title: "Operation", text: true },
      { key: "communicator", title: "Communicator", text: true },
      { key: "comm_size", title: "Ranks" },
      { key: "calls", title: "Calls" },
      { key: "bytes", title: "Bytes", format: size, bar: true },
    ],
  },
  steps: {
    title: "Repeated steps",
    highlights: "kernel",
    columns: [
      { key: "kernel", title: "Starts with", name: true, swatch: true },
      { key: "length", title: "Kernels", opens: "kernels" },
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
    sumsGpuTimes: true,
    columns: [
      { key: "direction", title: "Direction", text: true },
      { key: "copies", title: "Copies" },
      { key: "bytes", title: "Bytes", format: size, bar: true },
      { key: "unsized", title: "Of unknown size", optional: true },
      { key: "total_ns", title: "Time", format: duration },
    ],
  },
  memory: {
    title: "Memory",
    remark: "The peak, and what is still held at the end, are known only if the trace has every call.",
    columns: [
      ...MEMORY_PLACE,
      ...OWNERS,
      { key: "allocations", title: "Allocations" },
      { key: "allocated_bytes", title: "Total", format: size },
      { key: "largest_bytes", title: "Largest", format: size },
      { key: "peak_bytes", title: "Peak", format: size, bar: true },
      { key: "never_freed_bytes", title: "Still held", format: size },
    ],
  },
  never_freed: {
    title: "Still held",
    remark: "The allocations that had not been freed when the trace ended.",
    columns: [
      { key: "site", title: "Site", name: true, missing: "no stack" },
      { key: "api", title: "Call", name: true },
      ...MEMORY_PLACE,
      ...OWNERS,
      { key: "allocations", title: "Allocations" },
      { key: "bytes", title: "Bytes", format: size, bar: true },
    ],
  },
  queues: {
    title: "Queues",
    sumsGpuTimes: true,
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
  const { title, remark, columns, search, highlights, stretches, sumsGpuTimes } = TABLES[id];
  const table = overview.tables[id];
  if (!table.rows.length) return null;
  const showName = (row) =>
    row[highlights] !== null &&
    button("Show", () => timeline.highlightName(row[highlights]), "Highlight on the timeline");
  const showStretch = (row) => {
    const { origin, groups } = timeline.scene;
    const [from, at] = [row.start - origin, groups.findIndex((group) => group.process === row.process)];
    const example = { group: at < 0 ? null : at, queue: null, from, to: from + row.duration };
    return button("Show", () => timeline.showExample(example), "Show on the timeline");
  };
  const timed = columns.some(({ key, format }) => format === duration && table.rows.some((row) => row[key] != null));
  const remarks = present([
    remark ?? overview.remarks[id],
    timed && overview.simulated && "The times are simulated, and mean nothing.",
    timed && sumsGpuTimes && overview.some_untimed && "Work that has no time is left out of the times.",
  ]);
  const action = timeline && (highlights ? showName : stretches && showStretch);
  return section(id, title, remarks.join(" "), new Table(names, table, columns, { search, action }).node);
}
