"""Drives headless Chromium through its DevTools pipe."""

import contextlib
import itertools
import json
import shutil
import subprocess

from harness.needs import missing
from harness.server_support import wait_until

FLAGS = [
    *["--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-gpu"],
    # Containers forbid the sandbox. The browser sees only our own page, and resolves no name.
    *["--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"],
    *["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
]


class Page:
    def __init__(self, process):
        self.process = process
        self.ids = itertools.count(1)
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method, **parameters):
        command = {"id": next(self.ids), "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            data = bytearray()
            while (byte := self.process.stdout.read(1)) != b"\0":
                assert byte, "the browser has ended"
                data += byte
            if (message := json.loads(data)).get("id") == command["id"]:
                assert "error" not in message, message
                return message["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def open(self, url):
        self.call("Page.navigate", url=url)
        wait_until(lambda: self.evaluate("document.readyState == 'complete' && document.title"))

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def type(self, selector, text):
        self.evaluate(f"document.querySelector({selector!r}).select()")
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        self.call("Input.insertText", text=text)

    def press_enter(self):
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")


@contextlib.contextmanager
def open_browser(profile):
    chromium = shutil.which("chromium") or missing("needs chromium")
    # The browser reads commands from descriptor 3, and answers on 4.
    wiring = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
    command = ["sh", "-c", wiring, "sh", chromium, *FLAGS, f"--user-data-dir={profile}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # It ends when the pipe closes.
    with subprocess.Popen(command, **pipes) as process:
        yield Page(process)
