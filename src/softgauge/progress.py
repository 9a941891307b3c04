"""Long work says what it is doing. The library stays silent; the command line listens."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Show a task while the block runs. Call the value it gives after each of `total` steps."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda: None)


def track(items: Collection[T], description: str) -> Iterator[T]:
    """Iterate over `items` as the steps of a task."""
    with task(description, len(items)) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Send the tasks of this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
