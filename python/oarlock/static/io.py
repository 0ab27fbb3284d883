"""Paddle's older way to run an exported model."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._C import Tensor
from oarlock.device._places import DeviceLike, place_at, place_id
from oarlock.tensor.creation import to_tensor


class _FetchTarget(NamedTuple):
    """An output of a loaded program."""

    name: str


class Executor:
    """Runs what ``load_inference_model`` loaded. There are no other static programs."""

    def __init__(self, place: DeviceLike = None) -> None:
        self.place = place_at(place_id(place))

    def run(
        self,
        program: _C.FrozenProgram | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Sequence[_FetchTarget | str] | _FetchTarget | str | None = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """The outputs in ``fetch_list``, for the inputs that ``feed`` gives by name."""
        if not isinstance(program, _C.FrozenProgram) or scope is not None:
            raise NotImplementedError(
                "Executor.run: only a program from load_inference_model can be run, without a scope"
            )
        feed = feed or {}
        names = [name for name, *_ in program.inputs]
        if set(feed) != set(names):
            raise ValueError(f"Executor.run: feed must have the inputs {names}, not {list(feed)}")
        targets = [fetch_list] if isinstance(fetch_list, _FetchTarget | str) else fetch_list or []
        wanted = [target if isinstance(target, str) else target.name for target in targets]
        if unknown := [name for name in wanted if name not in program.output_names]:
            raise ValueError(
                f"Executor.run: {unknown[0]!r} is not among the outputs {program.output_names}"
            )
        given = [x if isinstance(x, Tensor) else to_tensor(x) for x in map(feed.get, names)]
        results = dict(zip(program.output_names, program.run(given, 0), strict=True))
        return [results[name].numpy() if return_numpy else results[name] for name in wanted]

    def close(self) -> None:
        """Does nothing, since an executor holds nothing."""


def load_inference_model(
    path_prefix: str | os.PathLike[str] | None, executor: Executor, **kwargs: Any
) -> list[Any]:
    """The program, the names of its inputs, and its outputs, for ``executor.run``.

    ``model_filename`` and ``params_filename`` name files in the folder ``path_prefix``. If that is
    None, they are those files' bytes.
    """
    model, params = kwargs.pop("model_filename", None), kwargs.pop("params_filename", None)
    if kwargs:
        raise ValueError(f"load_inference_model: {', '.join(kwargs)} is not supported")
    if path_prefix is None:
        if not isinstance(model, bytes):
            raise ValueError("load_inference_model: without a path, model_filename must be bytes")
        source = "bytes", model, params or b""
    elif model is None and params is None:
        source = "path", os.fsencode(path_prefix), b""
    elif model is None:
        raise ValueError("load_inference_model: params_filename needs model_filename too")
    else:
        paths = [os.fsencode(os.path.join(path_prefix, x)) if x else b"" for x in (model, params)]
        source = "files", paths[0], paths[1]
    program = _C.freeze_program(*source, place_id(executor.place), True)
    names = [name for name, *_ in program.inputs]
    return [program, names, [_FetchTarget(name) for name in program.output_names]]
