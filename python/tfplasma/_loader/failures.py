"""Carries a source's exception from where it was raised to the trainer, as text."""

from __future__ import annotations

import builtins
import functools
import re
import traceback
from typing import Any

from tfplasma._errors import ProducerFailed

# These would end a loop quietly, or need more than a message.
_NOT_CARRIED = (StopIteration, StopAsyncIteration, UnicodeError)
_FORK_ERRORS = re.compile(r"Bad file descriptor|forked subprocess|fork-safe")


class Misuse(ValueError):
    """The source is wrong as a whole, so its item is not merely a bad one to skip."""


def to_text(error: BaseException, what: str, remedy: str = "") -> str:
    """Return the name of the error's built-in class, `what` was being made, and the traceback."""
    kind = next((cls for cls in type(error).__mro__ if _is_carried(cls)), RuntimeError)
    trace = "".join(traceback.format_exception(error))
    return f"{kind.__name__}: {what}: {error!s:.2000}{remedy and '. '}{remedy}\n\n{trace[-30_000:]}"


def _is_carried(cls: object) -> bool:
    if not isinstance(cls, type) or cls.__module__ != "builtins":
        return False
    is_group = cls.__name__.endswith("Group")
    return issubclass(cls, Exception) and not issubclass(cls, _NOT_CARRIED) and not is_group


def from_text(text: str) -> ProducerFailed:
    """Return a ProducerFailed that is also of the class that `to_text` has named."""
    name, _, message = text.partition(": ")
    kind: Any = getattr(builtins, name, None)
    return _also(kind)(message) if _is_carried(kind) else ProducerFailed(text)


@functools.cache
def _also(kind: type[Exception]) -> type[ProducerFailed]:
    members = {
        "__module__": "tfplasma",
        "__str__": Exception.__str__,  # KeyError's own would put the traceback in quotes.
        "__reduce__": lambda error: (from_text, (f"{kind.__name__}: {error}",)),
    }
    bases = (ProducerFailed,) if kind is Exception else (kind, ProducerFailed)
    return type(ProducerFailed.__name__, bases, members)


def is_due_to_fork(error: BaseException | None) -> bool:
    """Return whether an error, or one that led to it, looks as if only a forked process gets it."""
    for _ in range(16):  # The chain may be a loop.
        if error is None:
            break
        if _FORK_ERRORS.search(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False
