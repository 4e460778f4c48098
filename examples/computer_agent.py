import asyncio

from deskhand import Computer, ComputerAgent


async def main():
    agent = ComputerAgent(tools=[Computer(site="shop")], only_n_most_recent_images=2)
    async for turn in agent.run("How many orders does the shop have?"):
        print([item.get("action") or item.get("content") or item["type"] for item in turn["output"]])


asyncio.run(main())
