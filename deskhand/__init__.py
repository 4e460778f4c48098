"""Deskhand does the jobs that people do by hand in web dashboards with no API.

A public name is imported when it is first used, so that a caller pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deskhand.core.errors import DeskhandError
    from deskhand.core.events import Event
    from deskhand.core.results import Result
    from deskhand.sdk.agents.callbacks import (
        AsyncCallbackHandler,
        BudgetExceededException,
        BudgetManagerCallback,
        ImageRetentionCallback,
        LoggingCallback,
        TrajectorySaverCallback,
    )
    from deskhand.sdk.agents.code_agent import CodeAgent
    from deskhand.sdk.agents.computer import Computer
    from deskhand.sdk.agents.computer_agent import ComputerAgent
    from deskhand.sdk.agents.notebook import CellType, ExecutionStatus, NotebookSession
    from deskhand.sdk.child import run_child
    from deskhand.sdk.client import Client

__all__ = [
    "AsyncCallbackHandler",
    "BudgetExceededException",
    "BudgetManagerCallback",
    "CellType",
    "Client",
    "CodeAgent",
    "Computer",
    "ComputerAgent",
    "DeskhandError",
    "Event",
    "ExecutionStatus",
    "ImageRetentionCallback",
    "LoggingCallback",
    "NotebookSession",
    "Result",
    "TrajectorySaverCallback",
    "run_child",
]
_MODULES = {
    "CellType": "sdk.agents.notebook",
    "Client": "sdk.client",
    "CodeAgent": "sdk.agents.code_agent",
    "Computer": "sdk.agents.computer",
    "ComputerAgent": "sdk.agents.computer_agent",
    "DeskhandError": "core.errors",
    "Event": "core.events",
    "ExecutionStatus": "sdk.agents.notebook",
    "NotebookSession": "sdk.agents.notebook",
    "Result": "core.results",
    "run_child": "sdk.child",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'sdk.agents.callbacks')}"), name)
