"""browser-use on one open, signed-in browser. It does a task for each line of input. It has its own venv."""

import asyncio
import os
import sys

os.environ["BROWSER_USE_LOGGING_LEVEL"] = "result"

from browser_use import Agent, Browser, ChatOpenAI


async def main(executable, login):
    browser = Browser(
        executable_path=executable,
        headless=True,
        keep_alive=True,
        storage_state=login,
        chromium_sandbox=os.geteuid() != 0,
        enable_default_extensions=False,
        viewport={"width": 1280, "height": 720},
    )
    await browser.start()
    model = ChatOpenAI(model="scripted", base_url=os.environ["OPENAI_BASE_URL"])
    try:
        while task := await asyncio.to_thread(sys.stdin.readline):
            agent = Agent(task, model, browser=browser, use_judge=False, use_vision=True)
            print((await agent.run(max_steps=6)).is_successful(), flush=True)
    finally:
        await browser.kill()


asyncio.run(main(*sys.argv[1:]))
