"""A headless Chromium on local files, driven through its DevTools pipe."""

import json
import os
import select
import subprocess
from pathlib import Path

from support import TIMEOUT_S, need, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--remote-debugging-pipe", *["--no-sandbox"] * (os.geteuid() == 0)]
# Chromium reads commands from descriptor 3 and answers on 4.
REDIRECT = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'


class Chromium:
    """One tab. `events` has what happened in it since open()."""

    def __init__(self, start, directory):
        need("chromium")
        self.process = start("sh", "-c", REDIRECT, "sh", "chromium", *FLAGS,
                             f"--user-data-dir={directory}", "about:blank",
                             stderr=subprocess.DEVNULL,
                             env={**os.environ, "XDG_CONFIG_HOME": str(directory)})
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1200, 700)

    def close(self):
        """The end of its commands ends Chromium, which then removes its temporary files."""
        self.process.stdin.close()
        self.process.wait(TIMEOUT_S)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium is silent"
            data = os.read(self.process.stdout.fileno(), 1 << 16)
            assert data, "Chromium has ended"
            self.unread += data
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.calls += 1
        request = dict(id=self.calls, method=method, params=params, **self.session)
        print(json.dumps(request), end="\0", file=self.process.stdin, flush=True)
        while (message := self.receive()).get("id") != self.calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path):
        url = Path(path).resolve().as_uri()
        self.events.clear()
        self.call("Page.navigate", url=url)
        wait_until(lambda: self.evaluate("[document.URL, document.readyState]")
                   == [url, "complete"], "the page")

    def happenings(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def point(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def type(self, text):
        self.call("Input.insertText", text=text)
