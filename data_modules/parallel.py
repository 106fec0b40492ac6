"""Ordered work on threads, with progress."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map`, on threads. Only a few results wait at any time, so memory stays flat."""
    threads = threads or min(core_count(), 16)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def progress(items: Iterable[Item] | None, description: str, **options: Any) -> "tqdm[Item]":
    """A progress bar that appears only for slow work, and rarely writes to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, description, delay=1, mininterval=interval, maxinterval=60, dynamic_ncols=True, **options)  # type: ignore[return-value]
