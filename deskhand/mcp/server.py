"""The MCP server: lists the tools, and handles each tool call by starting, reading or stopping a run."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import Any

from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult
from temporalio.service import RPCError

from deskhand.core.errors import Code, DeskhandError, Error
from deskhand.core.results import Result
from deskhand.mcp import tools
from deskhand.mcp.permissions import AssistantPermissions
from deskhand.mcp.repeats import PREFIX, key_for
from deskhand.mcp.replies import refusal, reply
from deskhand.playbooks.error_phrases import quoted, suggest
from deskhand.runs.jobs import RunRequest, run_id_for
from deskhand.workers.hosting import Host, hosting

MOST_AT_ONCE = 8
INSTRUCTIONS = (
    "These tools do real jobs in the operator's web dashboards. A call that repeats an earlier one gets the "
    "earlier result and changes nothing, so it is safe to retry with the same arguments. Only the status "
    "'succeeded' means that a job is done. You cannot approve a run, answer its question or resolve it."
)

Background = Callable[[Host, str, str], None]
"""Gives a run a worker that outlives this process, since assistants kill their MCP servers."""


class Assistant:
    """Handles the requests of one connected assistant."""

    def __init__(
        self, permissions: AssistantPermissions, background: Background, stack: AsyncExitStack
    ) -> None:
        self._permissions, self._background, self._stack = permissions, background, stack
        self._host: Host | None = None
        self._connecting, self._starting = asyncio.Lock(), asyncio.Lock()
        self._unfinished: set[str] = set()
        self.server: Server[Any] = Server(
            "deskhand",
            version=version("deskhand"),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, _context: ServerRequestContext[Any], _params: object) -> ListToolsResult:
        named = tools.by_tool_name(await asyncio.to_thread(self._permissions.playbooks))
        return ListToolsResult(tools=[*map(tools.tool_for, named, named.values()), *tools.OWN.values()])

    async def _call(self, _context: ServerRequestContext[Any], call: CallToolRequestParams) -> CallToolResult:
        arguments = {name: value for name, value in (call.arguments or {}).items() if value is not None}
        try:
            if own := tools.OWN.get(call.name):
                tools.check_arguments(own, arguments)
                if own is tools.RUN_DIRECTIVE:
                    return await self._run(**arguments)
                return await (self._get if own is tools.GET_RUN else self._stop)(**arguments)
            return await self._run_playbook(call.name, arguments)
        except DeskhandError as error:
            return refusal(error.error)
        except RPCError as error:
            message = f"Temporal failed: {error}. The job may have started. Retry with the same arguments."
            return refusal(Error(code=Code.TEMPORAL_UNAVAILABLE, message=message))

    async def _run_playbook(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        named = tools.by_tool_name(await asyncio.to_thread(self._permissions.playbooks))
        if not (playbook := named.get(name)):
            hint = suggest(name, [*named, *tools.OWN])
            raise DeskhandError(Code.NO_PLAYBOOK, f"There is no tool {quoted(name)}.{hint}")
        # The params are validated later, like any caller's, so that 12001 is accepted for "12001".
        controls = {
            control: arguments.pop(key)
            for key, control in tools.controls_of(playbook).items()
            if key in arguments
        }
        tools.check_arguments(tools.RUN_DIRECTIVE, {"directive": "", **controls})
        return await self._run(playbook=playbook.name, params=arguments, **controls)

    async def _run(self, again_after: str | None = None, **fields: object) -> CallToolResult:
        request = await self._permissions.request(**fields)
        host = await self._connected()
        async with self._starting:
            run_id = await self._id_for(host, request, again_after)
            earlier = await host.runs.store.record(run_id)
            if earlier and earlier.result.ended and not earlier.frees_its_key:
                return reply(earlier.result, repeated=True)
            # A call that is cancelled here must not leave a run with no worker.
            await asyncio.shield(self._start(host, run_id, request))
        return reply(await self._wait_for(host, run_id, tools.WAIT_SECONDS))

    async def _id_for(self, host: Host, request: RunRequest, again_after: str | None) -> str:
        playbook = request.plan and request.plan.playbook
        if request.dry_run or (playbook and tools.only_reads(playbook)):
            return PREFIX + run_id_for(request, None)
        return await key_for(host.runs, request, again_after)

    async def _start(self, host: Host, run_id: str, request: RunRequest) -> None:
        self._unfinished = {each for each in self._unfinished if await host.runs.queue_of(each)}
        if run_id in self._unfinished:
            return
        if len(self._unfinished) >= MOST_AT_ONCE:
            message = f"{MOST_AT_ONCE} runs have not ended, which is the limit. Wait for one with get_run."
            raise DeskhandError(Code.LIMIT_EXCEEDED, message)
        if not (queue := await host.runs.queue_of(run_id)):
            queue = await host.queue_for(run_id)
            await host.runs.start(run_id, request, queue)
        self._background(host, run_id, queue)
        self._unfinished.add(run_id)

    async def _get(self, run_id: str, wait_seconds: float = 0) -> CallToolResult:
        host = await self._connected()
        result = await host.runs.get(run_id)
        if wait_seconds and not result.ended:
            result = await self._wait_for(host, run_id, wait_seconds, leave_at_wait=not result.waiting)
        return reply(result, reading=True)

    async def _stop(self, run_id: str) -> CallToolResult:
        if not run_id.startswith(PREFIX):
            raise DeskhandError(Code.INVALID_INPUT, "No assistant started that run, so none may stop it.")
        await (await self._connected()).runs.stop(run_id, "an assistant")
        return await self._get(run_id, tools.WAIT_SECONDS)

    @staticmethod
    async def _wait_for(host: Host, run_id: str, seconds: float, *, leave_at_wait: bool = True) -> Result:
        runs = host.runs
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await runs.follow(runs.handle(run_id), lambda _: None, leave_at_wait=leave_at_wait)
        return await runs.get(run_id)

    async def _connected(self) -> Host:
        """Connects to Temporal on first use, so that listing the tools starts no server."""
        async with self._connecting:
            if not self._host:
                self._host = await self._stack.enter_async_context(hosting(self._permissions.settings))
            return self._host


async def serve(permissions: AssistantPermissions, background: Background) -> None:
    """Serves MCP on standard input and output until the assistant disconnects."""
    async with AsyncExitStack() as stack, stdio_server() as (incoming, outgoing):
        server = Assistant(permissions, background, stack).server
        await server.run(incoming, outgoing, server.create_initialization_options())
