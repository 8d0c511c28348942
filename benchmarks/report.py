"""How long a report takes to build, to open and to redraw, in headless Chromium with no GPU.

The peer is the least that a page could do with the same packets: it parses their start, end, queue
and kernel from JSON, and fills one rectangle for each. Both times run from the start of navigation
to the first frame after drawing. They are medians, taken in turns.

    python benchmarks/report.py [--packets N] [--ranks N] [--untimed] [--rounds N]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.browser import Browser
from support.large import STEP, write_job

import rocproxy
from rocproxy.report.tracks import MAX_ROWS

ROCPROXY = Path(sys.executable).with_name("rocproxy")
PART_ROWS = 50_000

PEER = """<!doctype html><body><canvas width=1000 height=500></canvas>
<script type="application/json">%s</script><script>
const rows = JSON.parse(document.querySelector("script").textContent);
const context = document.querySelector("canvas").getContext("2d");
const scale = 1000 / rows.at(-1)[1];
for (const [start, end, queue, kernel] of rows) {
  context.fillStyle = ["teal", "orange", "plum"][kernel %% 3];
  context.fillRect(start * scale, 20 * (queue %% 25), Math.max((end - start) * scale, 1), 18);
}
document.body.dataset.state = "ready";
</script>"""

# Runs before the page's own script, so that the driver's polling is not in the time.
STOPWATCH = """new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
  window.opened ??= performance.now();
}))).observe(document, {subtree: true, attributeFilter: ["data-state"]});"""

# With the whole run in view, the slowest case.
REDRAW = """const done = arguments[0], start = performance.now();
const key = new KeyboardEvent("keydown", {key: "0", bubbles: true});
document.querySelector(".scroller").dispatchEvent(key);
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""


def build(trace: Path, page: Path) -> None:
    child = subprocess.Popen([ROCPROXY, "report", trace, "-o", page])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("rocproxy report failed")
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"build   {seconds:.1f} s of CPU, at most {peak:.0f} MiB")


def write_peer(trace: Path, page: Path) -> None:
    rows = rocproxy.load(trace).read("packets", ["time", "start", "end", "queue", "kernel"])
    for column in ("start", "end"):
        rows[column] = rows[column].fillna(rows["time"])
    rows["kernel"] = rows["kernel"].cat.codes + 1
    page.write_text(PEER % rows.drop(columns="time").to_json(orient="values"))


def measure(pages: dict[str, Path], rounds: int) -> None:
    browser = Browser()
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
    times: dict[str, list[float]] = {name: [] for name in (*pages, "redraw")}
    try:
        for _ in range(rounds):
            for name, page in pages.items():
                browser.driver.get("about:blank")
                browser.open(page)
                times[name].append(browser.until(lambda: browser.run("return window.opened")))
                if name == "open":
                    times["redraw"] += [browser.driver.execute_async_script(REDRAW) for _ in "123"]
    finally:
        browser.driver.quit()
    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, values in times.items():
        print(f"{name:7} {medians[name]:.0f} ms ({min(values):.0f} to {max(values):.0f})")
    if "peer" in pages:
        print(f"ratio   {medians['open'] / medians['peer']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=MAX_ROWS)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--untimed", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    each = options.packets // options.ranks
    rows = max(min(each, PART_ROWS) // STEP, 2) * STEP
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shape = {"ranks": options.ranks, "parts_each": max(each // rows, 1), "rows": rows}
        trace = write_job(folder, **shape, timing=not options.untimed)
        pages = {"open": folder / "report.html"}
        build(trace, pages["open"])
        if options.packets <= MAX_ROWS:
            write_peer(trace, pages.setdefault("peer", folder / "peer.html"))
        measure(pages, options.rounds)


if __name__ == "__main__":
    main()
