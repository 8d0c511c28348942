// rocSHMEM's operations, kernels' accesses to the memory of peers, and the traffic of each.

const OPERATIONS = [
  { key: "command", title: "Operation", text: true },
  { key: "source", title: "From", text: true },
  { key: "count", title: "Count", bar: true },
  { key: "bytes", title: "Bytes", format: size },
];

const ACCESSES = [
  { key: "kernel", title: "Kernel", name: true, always: true, missing: "no symbol was seen" },
  { key: "reads", title: "Reads" },
  { key: "bytes_read", title: "Read", format: size },
  { key: "writes", title: "Writes" },
  { key: "bytes_written", title: "Written", format: size, bar: true },
  { key: "atomics", title: "Atomics" },
];

function heatMaps(matrices, packed, source) {
  const own = matrices.filter((one) => one.source === source);
  return own.map((matrix) => new HeatMap(matrix, packed[matrix.table]).node);
}

function shmemSection({ tables, matrices }, packed, names) {
  if (!tables.operations.rows.length) return null;
  const [map] = heatMaps(matrices, packed, "commands");
  const table = new Table(names, tables.operations, OPERATIONS);
  const remark = map && "Puts, gets and atomics, in the direction of their data.";
  return section("shmem", "rocSHMEM", remark, element("div.pair", {}, map, table.node));
}

function peersSection({ tables, matrices }, packed, names) {
  if (!tables.accesses.rows.length) return null;
  const maps = heatMaps(matrices, packed, "memory");
  const table = new Table(names, tables.accesses, ACCESSES);
  const remark = "From memory accesses: kernels' reads, writes and atomics, in the direction of their data.";
  return section("peers", "Peers' memory", remark, element("div.pair", {}, maps, table.node));
}
