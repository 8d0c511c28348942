// rocSHMEM's operations, and the traffic between its PEs.

const OPERATIONS = [
  { key: "command", title: "Operation", text: true },
  { key: "source", title: "From", text: true },
  { key: "count", title: "Count", bar: true },
  { key: "bytes", title: "Bytes", format: size },
];

function shmemSection({ tables, pes }, traffic, names) {
  if (!tables.operations.rows.length) return null;
  const map = traffic.sender && new HeatMap(pes, traffic);
  const table = new Table(names, tables.operations, OPERATIONS);
  const remark = map && "Puts, gets and atomics, in the direction of their data.";
  return section("shmem", "rocSHMEM", remark, element("div.pair", {}, map?.node, table.node));
}
