import pytest
from report.scene import record_scene
from support.browser import Browser

import rocproxy


@pytest.fixture(scope="session")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    """Chromium. The test fails if anything reaches its console, as a blocked request would."""
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.console() == []


@pytest.fixture
def show(browser, tmp_path):
    """show(trace, max_rows=, height=) -> the browser, with the trace's report open."""

    def open_report(trace, max_rows=1_000_000, **window):
        rocproxy.write_report(trace, tmp_path / "report.html", max_rows=max_rows)
        browser.open(tmp_path / "report.html", **window)
        return browser

    return open_report


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return record_scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def scene_report(scene):
    rocproxy.write_report(scene, scene.path.with_name("report.html"))
    return scene.path.with_name("report.html")


@pytest.fixture
def page(browser, scene_report):
    """The browser, with the scene's report freshly opened."""
    browser.open(scene_report)
    return browser
