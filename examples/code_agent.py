import asyncio

from deskhand import CodeAgent

task = "Total the open orders on all pages, and export their numbers and totals to orders.csv"
agent = CodeAgent(task, site="shop", scope="read", file_system="out")
session = asyncio.run(agent.run())
session.to_ipynb("out/orders.ipynb")
print(session.result.status, session.result.summary)
