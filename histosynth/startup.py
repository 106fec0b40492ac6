"""Starting our own processes sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off what this block creates, for good. Do not use it in a user's process.

    Scanning the libraries' objects, again and again while they load and once more at exit, is a third of a start-up.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
