"""A person at an X display. Its hands are xdotool, so the browser gets real mouse and keyboard events.

Its eyes are a DevTools connection that only asks where things are.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp

from tests.support.rig import until

PROGRAMS = ("Xvfb", "xdotool", "chromium")
_WHERE = """((css, text) => {
  if (document.readyState !== "complete") return null;
  const note = (event) => (window.pointerAt = [event.clientX, event.clientY, event.screenX, event.screenY]);
  window.pointerWatch ??= !addEventListener("mousemove", note, true);
  const says = (each) => (each.innerText || each.value || "").toLowerCase().includes(text);
  const element = [...document.querySelectorAll(css)].find((each) => each.checkVisibility() && says(each));
  element?.scrollIntoView({ block: "nearest", behavior: "instant" });
  const box = element?.getBoundingClientRect();
  const at = box && [Math.round(box.x + Math.min(box.width / 2, 40)), Math.round(box.y + box.height / 2)];
  const moves = (each) => each.playState === "running" && each.effect.getTiming().iterations < 9;
  const ready = at && !document.getAnimations().some(moves);
  return ready && element.contains(document.elementFromPoint(...at)) ? [at, window.pointerAt] : null;
})"""


@contextmanager
def display():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class Person:
    def __init__(self, display, http, port):
        self._env, self._http, self._port = os.environ | {"DISPLAY": display}, http, port
        self._nudge = 0

    async def hands(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            "xdotool", *map(str, arguments), env=self._env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        return (await process.communicate())[0].decode()

    async def tabs(self):
        with suppress(aiohttp.ClientError):
            async with self._http.get(f"http://127.0.0.1:{self._port}/json/list") as answer:
                return [each for each in await answer.json() if each["type"] == "page"]
        return []

    async def look(self, expression, tab="", patience=20):
        for each in [each for each in await self.tabs() if tab in each["url"]][:1]:
            with suppress(aiohttp.ClientError, TimeoutError, TypeError):
                async with self._http.ws_connect(each["webSocketDebuggerUrl"]) as line:
                    params = {"expression": expression, "returnByValue": True}
                    await line.send_json({"id": 1, "method": "Runtime.evaluate", "params": params})
                    return (
                        (await line.receive_json(timeout=patience))
                        .get("result", {})
                        .get("result", {})
                        .get("value")
                    )
        return None

    async def sees(self, text, tab=""):
        shows = f"document.readyState === 'complete' && document.body.innerText.includes({json.dumps(text)})"
        await until(lambda: self.look(shows, tab))

    async def misses(self, text):
        lacks = f"document.readyState === 'complete' && !document.body.innerText.includes({json.dumps(text)})"
        await until(lambda: self.look(lacks))

    async def alone(self):
        """Waits for a popup to close."""

        async def has_one_tab():
            return len(await self.tabs()) == 1

        await until(has_one_tab)

    async def point(self, css, text="", tab=""):
        async def is_over_it():
            if not (seen := await self.look(f"{_WHERE}({json.dumps(css)}, {json.dumps(text.lower())})", tab)):
                return False
            (x, y), pointer = seen
            if pointer and abs(pointer[0] - x) < 3 and abs(pointer[1] - y) < 3:
                return True
            # Where the pointer arrives shows where the page is on the screen.
            self._nudge ^= 1
            point = (x + pointer[2] - pointer[0], y + pointer[3] - pointer[1]) if pointer else (400, 400)
            await self.hands("mousemove", point[0] + self._nudge, point[1])
            return False

        await until(is_over_it)

    async def click(self, css, text="", tab="", button=1):
        await self.point(css, text, tab)
        await self.focus()
        await self.hands("click", button)

    async def focus(self):
        """With no window manager, no one else gives the keyboard to the window under the pointer."""
        window = (await self.hands("getmouselocation")).rpartition("window:")[2].strip()
        await self.hands("windowfocus", window)

    async def type(self, text):
        await self.hands("type", "--delay", 25, "--", text)

    async def fill(self, css, text, tab=""):
        await self.click(css, tab=tab)
        await self.hands("key", "ctrl+a")
        await self.type(text)
        await until(lambda: self.look(f"document.activeElement.value === {json.dumps(text)}", tab))

    async def choose_file(self, path):
        window = await until(lambda: self.hands("search", "--onlyvisible", "--name", "^Open File"))
        await self.hands(
            "mousemove", "--window", window.split()[0], 300, 200, "windowfocus", "--sync", window.split()[0]
        )
        await self.hands("key", "ctrl+l")
        await self.type(str(path))

        async def is_closed():
            await self.hands("key", "--delay", 1000, "Shift", "alt+o", "Shift")  # Enter would cancel.
            return not await self.hands("search", "--onlyvisible", "--name", "^Open File")

        await until(is_closed)

    async def accept_dialog(self, tab=""):
        """A page with a dialog open answers nothing."""

        async def is_open():
            return not await self.look("true", tab, patience=2)

        await until(is_open)
        await self.hands("key", "Return")

    async def sign_in(self, username, password):
        await self.fill("[name=username]", username)
        await self.fill("[name=password]", password)
        await self.hands("key", "Return")


@asynccontextmanager
async def person_at(display, folder):
    """Gives the person, and the variables with which `deskhand record` opens a window that they can see."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    browser = folder / "chromium"
    # The dry run that follows starts a browser of its own, with no window.
    port_flag = f'case "$*" in *--headless*) ;; *) set -- --remote-debugging-port={port} "$@";; esac'
    browser.write_text(f'#!/bin/sh\n{port_flag}\nexec {shutil.which("chromium")} "$@"\n')
    browser.chmod(0o755)
    async with aiohttp.ClientSession() as http:
        yield Person(display, http, port), {"DISPLAY": display, "DESKHAND_BROWSER": browser}
