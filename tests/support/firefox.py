"""Drives Firefox through its own WebDriver BiDi server, because Debian 12 has no geckodriver."""

import json
import subprocess
from contextlib import closing, contextmanager

import websocket  # Selenium requires it.

from support.browser import PATIENCE, find_program, until

_OFFLINE = 'user_pref("network.dns.disabled", true);\n'
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@contextmanager
def start_firefox(profile):
    """Yield a headless Firefox that keeps all its files in the new folder `profile`."""
    profile.mkdir()
    (profile / "user.js").write_text(_OFFLINE)
    command = [find_program("firefox-esr"), "--headless", "--profile", profile]
    command += ["--remote-debugging-port", "0"]
    announcement = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, env={"HOME": str(profile)}) as process:
        try:
            until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
            server = json.loads(announcement.read_text())
            host = server["ws_host"]
            connection = websocket.create_connection(
                f"ws://{host}:{server['ws_port']}/session",
                PATIENCE,
                suppress_origin=True,
                http_no_proxy=[host],
            )
            with closing(connection):
                yield Firefox(connection)
        finally:
            process.kill()


class Firefox:
    """One tab. `console` collects the page's messages and uncaught errors."""

    def __init__(self, connection):
        self._connection = connection
        self.console = []
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.getTree")["contexts"][0]["context"]
        self._send("session.subscribe", events=["log.entryAdded"], contexts=[self._tab])

    def _send(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self._connection.recv()))["type"] == "event":
            self.console.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, path):
        size = {"width": 1280, "height": 1400}
        self._send(
            "browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete"
        )
        self._send("browsingContext.setViewport", context=self._tab, viewport=size)
        assert until(lambda: self.value("document.body.dataset.state")) == "ready", self.console
        self.value(_TWO_FRAMES)

    def value(self, expression):
        """Return the value of a JavaScript expression, once it has one if it is a promise."""
        script = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        target = {"context": self._tab}
        done = self._send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def click(self, x, y):
        buttons = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *buttons])

    def press(self, key):
        self._perform("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])
        self.value(_TWO_FRAMES)
