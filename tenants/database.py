"""Lets the event loop use the database, and ride out a restart of it."""

import asyncio
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import InterfaceError, OperationalError, connection

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

PATIENCE_S = 60.0
UNREACHABLE = (OperationalError, InterfaceError)


async def in_database(work: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
    """Do `work` in the thread that holds the connection. It must be safe to repeat."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return await sync_to_async(work)(*args, **kwargs)
        except UNREACHABLE:
            await sync_to_async(_hang_up)()
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.25)


def _hang_up() -> None:
    connection.close()
