"""The report works in Firefox too. The other files test it in depth, in Chromium."""

import pytest
from report.scene import KERNARG, US
from selenium.webdriver.common.keys import Keys
from support.browser import until
from support.firefox import start_firefox

pytestmark = pytest.mark.xdist_group("browser")

# A fifth into the run, the first queue's row "on the GPU" has gemm.
ON_GEMM = """(() => {
  const plot = document.querySelector(".plot"), box = plot.getBoundingClientRect();
  const row = document.querySelector(".labels").children[4].getBoundingClientRect();
  const [x, y] = [box.width / 5, row.top + 5 - box.top].map(Math.round);
  const colour = [...plot.getContext("2d").getImageData(x, y, 1, 1).data];
  return [Math.round(box.left + x), Math.round(box.top + y), colour];
})()"""


def test_the_page_draws_and_follows_a_click_and_keys(scene_report, tmp_path):
    with start_firefox(tmp_path / "profile") as firefox:

        def text(selector):
            return firefox.value(f"document.querySelector('{selector}')?.innerText")

        firefox.open(scene_report)
        assert text(".tile .value") == "6"
        x, y, colour = firefox.value(ON_GEMM)
        assert colour == [246, 173, 98, 255]
        firefox.click(x, y)
        assert until(lambda: text(".inspector h3")) == "gemm(float*)"
        assert hex(KERNARG) in text(".inspector dl")
        firefox.press(Keys.RIGHT)
        until(lambda: text(".inspector header > span") == "150 µs from 400.000 µs")
        firefox.press("f")
        view = firefox.value("({...document.querySelector('.axes output').dataset})")
        assert view == {"from": str(250 * US), "to": str(700 * US)}
        assert firefox.console == []
        # This shows that the console would have had an error of the page.
        firefox.value("reportError(new Error('heard'))")
        until(lambda: firefox.value("true") and firefox.console == ["Error: heard"])
