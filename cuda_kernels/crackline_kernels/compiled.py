"""The one way that CPU code is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile without the GIL, so that frames overlap, and without fastmath, to match CUDA."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder can be written to, so each run compiles for itself.
        dispatcher.enable_caching()
    return cast(_Function, dispatcher)


@compiled
def variable(number: int) -> int:
    """Hide a constant argument from Numba, which would compile the callee again for its value."""
    return number + 0
