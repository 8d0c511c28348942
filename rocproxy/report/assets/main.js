// Puts the page together. In a notebook it is a frame that has the overview or the timeline alone.

function navigation(sections) {
  const link = (one) => element("a", { href: `#${one.id}` }, one.querySelector("h2").textContent);
  return element(
    "nav",
    {},
    element("b", {}, "rocproxy"),
    element("div", {}, sections.map(link)),
    button("◐", toggleTheme, "Switch between light and dark"),
  );
}

function fitFrame() {
  const fit = () => (frameElement.style.height = `${Math.ceil(document.body.offsetHeight)}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
}

async function main() {
  followTheme();
  const data = await unpack("main");
  const { heading, overview, tables } = data;
  const names = new Names(data.names);
  const timeline = data.timeline && new Timeline(data.timeline, tables, names);
  const table = (id) => overview && tableSection(id, overview, names, timeline);
  const sections = present([
    overview && findingsSection(overview, timeline),
    timeline && section("timeline", "Timeline", data.timeline.remark, timeline.node),
    table("kernels"),
    ...["counters", "apis", "gaps", "streams", "graphs", "collectives"].map(table),
    overview && shmemSection(overview, tables, names),
    overview && peersSection(overview, tables, names),
    ...["steps", "idle", "call_sites", "ranges", "copies", "memory", "never_freed", "queues", "ranks"].map(table),
  ]);
  const stoppage = heading.stoppage && stoppageSection(heading.stoppage);
  const top = [masthead(heading), stoppage, notices(heading.notices), overview && totals(overview.totals)];
  fill(document.querySelector("main"), top, sections);
  document.body.append(tooltip);
  if (!data.framed) document.body.prepend(navigation(present([stoppage, sections])));
  else if (frameElement) fitFrame();
  timeline?.draw();
  document.body.dataset.state = "ready";
}

main().catch((error) => {
  const text = `The file may be cut short, or the browser too old. ${error}`;
  fill(document.querySelector("main"), notices([{ tone: "bad", label: "Cannot show this report.", text }]));
  document.body.dataset.state = "failed";
  throw error;
});
