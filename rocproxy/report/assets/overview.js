// The top of the page: what ran, whether to trust the trace, totals and findings.

const FIRST_FINDINGS = 4;

function masthead({ command, whole_command, subset, chips, remarks }) {
  const summary = element("summary.muted", {}, "The whole command");
  return element(
    "header.masthead",
    {},
    element("h1", {}, command, subset && element("span.subset", {}, subset)),
    whole_command && element("details.whole", {}, summary, element("div", {}, whole_command)),
    element(
      "p",
      {},
      chips.map(({ text, tone }) => element(`span.chip.${tone}`, {}, text)),
      remarks.map((text) => element("span.remark", {}, text)),
    ),
  );
}

/** Returns a fault or a hang, with the lines of `rocproxy status`. */
function stoppageSection({ title, sentence, lines }) {
  const line = ([text, tone]) => element(tone ? `span.${tone}` : "span", {}, `${text}\n`);
  const status = element("pre.card.status.bad", { tabindex: 0 }, lines.map(line));
  return section("stoppage", title, sentence, status);
}

function notices(list) {
  const notice = ({ tone, label, text }) => element(`p.notice.${tone}`, {}, element("b", {}, label), ` ${text}`);
  return element("div.notices", {}, list.map(notice));
}

function totals(tiles) {
  const formats = { count, duration, size };
  const tile = ({ title, value, unit, remark }) =>
    element(
      "div.tile",
      {},
      element("dt", {}, title),
      element("dd.value", {}, value === null ? "unknown" : formats[unit](value)),
      element("dd.muted", {}, remark),
    );
  return element("dl.card.totals", { id: "totals" }, tiles.map(tile));
}

function findingsSection({ findings, not_judged, packets }, timeline) {
  const unanswered = not_judged.map(({ rules, reason }) =>
    element("p.muted.unjudged", {}, element("b", {}, "Not judged: "), `${rules.join(", ")}: ${reason}.`),
  );
  if (!findings.length) {
    const remark = not_judged.length ? "None by the rules that this trace can answer." : "No rule found anything to fix.";
    return packets && section("findings", "Findings", remark, unanswered);
  }
  const cards = findings.map((finding) => findingCard(finding, timeline));
  const list = element("div.findings", {}, cards.slice(0, FIRST_FINDINGS));
  const more = button(`Show all ${count(cards.length)} findings`, () => {
    fill(list, cards);
    more.remove();
  });
  return section("findings", "Findings", "", list, cards.length > FIRST_FINDINGS && more, unanswered);
}

function findingCard(finding, timeline) {
  const { title, evidence, where, advice, unit } = finding;
  const amount = unit === "ns" ? duration(finding.size) : `${count(finding.size)} ${unit}`;
  const example = timeline?.examples[finding.number];
  return element(
    "article.card.finding",
    {},
    element("header", {}, element("h3", {}, title), element("span.chip.warning", {}, amount)),
    element("p", {}, evidence),
    element("p", {}, element("b", {}, "Try: "), advice),
    element(
      "footer",
      {},
      element("span.muted", {}, where),
      example && button("Show on the timeline", () => timeline.showExample(example)),
    ),
  );
}
