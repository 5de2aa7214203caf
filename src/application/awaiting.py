"""Runs blocking use cases for a caller on an asyncio loop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from ..domain.repair.values import Plan, Refusal
from ..ports import Approver, AsyncApprover
from .callables import WrongCallableError, require_callable

T = TypeVar("T")
_CANCELLED = Refusal("The call was cancelled before it was approved.", "Ask again if the repair is still wanted.")


async def on_a_thread(work: Callable[[], T]) -> T:
    """Run `work` on a thread of its own. In the loop's small pool, a few that wait for a person would hold up all."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="nurse")
    try:
        return await asyncio.wrap_future(pool.submit(copy_context().run, work))
    finally:
        pool.shutdown(wait=False)


@contextmanager
def approving_on_this_loop(approver: Approver | AsyncApprover | None) -> Iterator[Any]:
    """An Approver for another thread to call. Once the block is left, as by cancellation, it can only refuse."""
    if approver is None or not _is_usable(approver):
        yield approver  # The use case says what is wrong with it.
        return
    loop = asyncio.get_running_loop()
    left: Future[Any] = Future()

    def ask(plan: Plan, /) -> Any:
        answer = _CANCELLED if left.done() else approver(plan)
        if inspect.isawaitable(answer):
            asking = asyncio.run_coroutine_threadsafe(_awaited(answer), loop)
            wait([asking, left], return_when=FIRST_COMPLETED)
            answer = _CANCELLED if asking.cancel() else asking.result()
        return _CANCELLED if left.done() else answer

    try:
        yield ask
    finally:
        left.set_result(None)


async def _awaited(answer: Awaitable[T]) -> T:
    return await answer


def _is_usable(approver: object) -> bool:
    try:
        require_callable(approver, "approver")
    except WrongCallableError:
        return False
    return True
