"""Runs slow reads side by side, and one after another where the process may have no more threads."""

import mmap
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event, Lock, Thread, active_count
from typing import Generic, TypeVar

K = TypeVar("K")
T = TypeVar("T")

_SPARE_BYTES = 256 << 20
"""Address space that is kept from threads which only save time. With glibc, each takes up to 72 MB of it."""
_TRIES, _PAUSE = 50, 0.02
"""How long work with a time limit waits for another thread to end."""


class NoThreadError(TimeoutError):
    """Work with a time limit was not begun, since there was no thread on which it could be left behind."""


class Background(Generic[T]):
    """Starts `work` on a daemon thread, which unlike a pool's never holds up the process's exit.

    If no thread can be spared, the work waits until its result is asked for.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._done = Event()
        self._error: BaseException | None = None
        self._beginning = Lock()
        self._begun = _has_room() and self._start()

    def result(self, timeout: float | None = None) -> T:
        """What `work` returned or raised. Raises TimeoutError if it is still going after `timeout`, or never began."""
        with self._beginning:
            runs_here = not self._begun and timeout is None
            self._begun = self._begun or runs_here or self._start_soon(timeout or 0)
            if not self._begun:
                raise NoThreadError("no thread could be started")
        if runs_here:
            self._run()
        if not self._done.wait(timeout):
            raise TimeoutError
        if self._error is not None:
            raise self._error
        return self._value

    def _start(self) -> bool:
        try:
            Thread(target=self._run, daemon=True, name="nurse").start()
        except (RuntimeError, MemoryError):
            return False
        return True

    def _start_soon(self, timeout: float) -> bool:
        for tries in range(_TRIES):
            if self._start():
                return True
            if active_count() == 1 or tries * _PAUSE >= timeout:
                break
            self._done.wait(_PAUSE)
        return False

    def _run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error
        self._done.set()


def _has_room() -> bool:
    """Under `ulimit -v`, threads would otherwise use up the addresses that the work itself needs."""
    try:
        mmap.mmap(-1, _SPARE_BYTES, flags=mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        return False
    return True


def side_by_side(
    work: Callable[[K], T],
    items: Iterable[K],
    *,
    at_once: int,
    time_left: Callable[[], float] | None = None,
    leave_behind: bool = False,
) -> list[tuple[K, T]]:
    """Each item with what `work` returned for it, in order, on `at_once` threads. What `work` raises is raised here.

    No item is begun once `time_left` gives no more seconds. Work that has no limit of its own can be left behind, a
    second after that. Items that were not done are left out.
    """
    waiting, done = deque(enumerate(items)), dict[int, tuple[K, T]]()

    def take_turns() -> None:
        while time_left is None or time_left() > 0:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            done[number] = item, work(item)

    for worker in [Background(take_turns) for _ in range(min(at_once, len(waiting)))]:
        if time_left is not None and leave_behind:
            with suppress(TimeoutError):
                worker.result(max(time_left(), 0) + 1)
        else:
            worker.result()
    return [pair for _, pair in sorted(done.copy().items())]


def countdown(seconds: float, monotonic: Callable[[], float]) -> Callable[[], float]:
    """Gives how many of those seconds are left, on that clock."""
    deadline = monotonic() + seconds
    return lambda: deadline - monotonic()
