"""Makes ``import paddle`` give Oarlock."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from oarlock.version import full_version

_SHIM = os.path.join(os.path.dirname(__file__), "_shim")
oarlock = sys.modules["oarlock"]  # The package imports this module, so it is there already.


def _lacks(name: str) -> str:
    return f"Oarlock, which stands in for Paddle here, has no {name}"


class _Submodules:
    """Gives ``paddle.x`` as the very module ``oarlock.x``, so that no class exists twice."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "paddle" or not rest:
            return None
        try:
            module = importlib.import_module(f"oarlock.{rest}")
        except ModuleNotFoundError as error:
            if error.name != f"oarlock.{rest}":
                raise
            raise ModuleNotFoundError(_lacks(name), name=name) from None
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=module, is_package=hasattr(module, "__path__"))

    def get_code(self, name: str) -> CodeType | None:
        """For ``-m paddle.distributed.launch``."""
        spec: Any = importlib.import_module(name.replace("paddle", "oarlock", 1)).__spec__
        code: CodeType | None = spec.loader.get_code(spec.name)
        return code

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        # The importer returns what is in sys.modules after this call: the real module.
        real = sys.modules[module.__name__] = module.__spec__.loader_state
        # Importing a submodule would also assign it to its package, and so replace a function of
        # the same name, such as `amp.auto_cast`. Listing it now prevents that import.
        for name, child in list(sys.modules.items()):
            if name.startswith(f"{real.__name__}."):
                sys.modules.setdefault(name.replace("oarlock", "paddle", 1), child)


def _missing(name: str) -> Any:
    try:
        found = getattr(oarlock, name)
    except AttributeError:
        raise AttributeError(_lacks(f"paddle.{name}"), name=name) from None
    return vars(sys.modules["paddle"]).setdefault(name, found)


def stands_in_for_paddle() -> bool:
    """Whether ``import paddle`` gives Oarlock."""
    return getattr(sys.modules.get("paddle"), "__getattr__", None) is _missing


def install_as_paddle() -> None:
    """Makes ``paddle`` and its submodules mean Oarlock, here and in processes started from now on.

    ``paddle.__version__`` is then that of the Paddle whose API it has. Nothing changes on disk.
    """
    if stands_in_for_paddle():
        return
    if sys.modules.get("paddle") is not None:
        raise RuntimeError("install_as_paddle: call it before anything imports paddle")
    spec = ModuleSpec("paddle", None, origin=oarlock.__file__, is_package=True)
    spec.has_location = True  # Libraries take this to mean that a package is installed.
    paddle = ModuleType("paddle")
    vars(paddle).update(
        vars(oarlock),
        __name__="paddle",
        __package__="paddle",
        __spec__=spec,
        __version__=full_version,
        __getattr__=_missing,
    )
    sys.modules["paddle"] = paddle
    sys.meta_path.insert(0, _Submodules())
    # multiprocessing hands its children sys.path; other children read the environment.
    if _SHIM not in sys.path:
        sys.path.insert(1, _SHIM)
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if _SHIM not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([_SHIM, *inherited])
