"""Paddle's switches for splitting ops into primitives, which gives it their higher derivatives.

Every op has those here, so the switches keep their value and change no result.
"""

from __future__ import annotations

from collections.abc import Callable

_enabled: set[str] = set()


def _switch(*kinds: str) -> tuple[Callable[..., None], Callable[[], bool]]:
    def turn(value: bool, print_flag: bool = False) -> None:
        (_enabled.update if value else _enabled.difference_update)(kinds)
        if print_flag:
            print(f"Primitives are {'on' if value else 'off'}: {', '.join(kinds)}")

    return turn, lambda: _enabled.issuperset(kinds)


set_eager, is_eager = _switch("eager")
set_forward, is_forward = _switch("forward")
set_backward, is_backward = _switch("backward")
set_both, is_both = _switch("forward", "backward")
