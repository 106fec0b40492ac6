"""Agreeing among the ranks to stop, when any of them is told to."""

import signal
import threading
from types import FrameType
from typing import Any

import torch
from torch import distributed

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class StopRequests:
    """Turns SIGTERM and Ctrl-C into a flag that is read between steps. A second Ctrl-C acts at once."""

    def __init__(self) -> None:
        self._signal = 0
        self._previous: dict[signal.Signals, Any] = {}
        self._group: Any = None

    def start(self, world_size: int) -> None:
        if world_size > 1:
            self._group = distributed.new_group(backend="gloo")  # On the CPU, so that no step waits for a GPU.
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in _SIGNALS}

    def finish(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        self._previous = {}

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number

    def agree(self, save: bool) -> tuple[int, bool]:
        """The signal that any rank has received (or 0), and whether any rank wants to `save`."""
        if self._group is None:
            return self._signal, save
        flags = torch.tensor([self._signal, save])
        distributed.all_reduce(flags, distributed.ReduceOp.MAX, self._group)
        return int(flags[0]), bool(flags[1])
