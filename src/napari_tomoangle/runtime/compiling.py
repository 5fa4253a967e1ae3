"""How CPU kernels are compiled: once, to a disk cache, and free of the GIL so that threads can share the work."""

import logging
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.extending import intrinsic

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel's helper that is called too often to be handed arrays."""
    return njit(forceinline=True, **_INNER)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what only kernels call. It is cached within them, and compiles faster without a way in from Python."""
    return njit(**_INNER)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return njit(**_OPTIONS)(function)


def _add_scaled(typing: Any, array: Any, first: Any, factor: Any, values: Any) -> Any:
    """``array[first:first + len(values)] += factor * values`` for float32 and a tuple, as one vector operation.

    Numba unrolls so short a loop into single numbers.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), len(values))
        packed = factors = ir.Constant(vector, ir.Undefined)
        for lane in range(len(values)):
            packed = builder.insert_element(packed, builder.extract_value(arguments[3], lane), ir.IntType(32)(lane))
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=4), builder.fmul(factors, packed)), place, align=4)

    return types.void(array, first, factor, values), build


add_scaled: Any = intrinsic(_add_scaled)


class _Notice(event.Listener):
    """Says, once, why the first job is slow. Kernels that come from the cache raise no event."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.given and compiling.data["dispatcher"].py_func.__module__.startswith("napari_tomoangle"):
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this computer's CPU; later runs start faster.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
