"""Drives a report in real Chromium, as a user does."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-smooth-scrolling",
    "--disable-sync",
]
PATIENCE = 60
_TWO_FRAMES = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"


def find_program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: scripts/setup installs it"
    return path


def until(condition):
    """Return the first true value of `condition()`."""
    return WebDriverWait(None, PATIENCE, 0.02).until(lambda _: condition())


class Browser:
    until = staticmethod(until)

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium")
        for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(
            options, webdriver.ChromeService(find_program("chromedriver"))
        )
        self.driver.set_script_timeout(PATIENCE)

    def visit(self, path, width=1280, height=1400, dark=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        self.driver.get(path.as_uri())

    def open(self, path, **window):
        self.visit(path, **window)
        self.wait_for_report()

    def wait_for_report(self):
        state = self.until(lambda: self.run("return document.body.dataset.state"))
        assert state == "ready", self.console()
        self.settle()

    def settle(self):
        self.driver.execute_async_script(_TWO_FRAMES)

    def console(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.innerText)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def column(self, table, title):
        at = self.texts(f"#{table} th").index(title) + 1
        return self.texts(f"#{table} tbody td:nth-child({at})")

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def _centred(self, element):
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def click(self, selector, text=None):
        at = (
            0 if text is None else [one.lower() for one in self.texts(selector)].index(text.lower())
        )
        self._centred(self.driver.find_elements(By.CSS_SELECTOR, selector)[at]).click()
        self.settle()

    def type(self, selector, keys):
        self.find(selector).send_keys(keys)
        self.settle()

    def view(self):
        """Return the stretch in view, in nanoseconds from the first event."""
        data = self.run("return {...document.querySelector('.axes output').dataset}")
        return float(data["from"]), float(data["to"])

    def place(self, row, time):
        """Return where in the window a moment lies, on the row with that label or number."""
        plot = self._centred(self.find(".plot"))
        box = "return arguments[0].getBoundingClientRect().toJSON()"
        at = row if isinstance(row, int) else self.texts(".labels > *").index(row)
        label = self.run(box, self.find(f".labels > :nth-child({at + 1})"))
        plot, (start, end) = self.run(box, plot), self.view()
        x = plot["left"] + (time - start) / (end - start) * plot["width"]
        return round(x), round(label["top"] + label["height"] / 2)

    def pointer(self, *path, press=False):
        """Move along points of the window, with the button down if `press`."""
        actions = self.actions()
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*path[0])
        if press:
            pointer.pointer_down()
        for point in path[1:]:
            pointer.move_to_location(*point)
        if press:
            pointer.pointer_up()
        actions.perform()
        self.settle()

    def wheel(self, point, amount):
        self.actions().scroll_from_origin(ScrollOrigin.from_viewport(*point), 0, amount).perform()
        self.settle()

    def inspect(self, row, time):
        """Click on the timeline, and return the fields that appear."""
        self.run("document.querySelector('.inspector').replaceChildren()")
        self.pointer(self.place(row, time), press=True)
        return self.fields()

    def fields(self):
        names = self.until(lambda: self.texts(".inspector dt"))
        return dict(zip(names, self.texts(".inspector dd"), strict=True))
