"""Lets pickles that version 0.1.0 wrote find their classes and functions.

A pickle names the module that defines each, and those modules have moved. Importing this adds a
last resort to Python's importer, which answers for the old names.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from typing import Any

# By package, its former private modules. Their public names are still those of the package.
_FORMER_MODULES = {
    "oarlock": "checkpoint conversion debugging einsum initializer overloads parameter "
    "reshaping settings",
    "oarlock.amp": "auto_cast decorate grad_scaler",
    "oarlock.autograd": "derivatives hooks modes passes py_layer",
    "oarlock.callbacks": "base progress training",
    "oarlock.distributed": "collectives data_parallel group objects spawn task",
    "oarlock.distribution": "base continuous discrete kl",
    "oarlock.hapi": "model summary",
    "oarlock.io": "dataset loader sampler worker_info",
    "oarlock.jit": "load save static",
    "oarlock.metric": "accuracy base binary",
    "oarlock.nn": "activation adaptive_pooling attention batch_norm channel_dropout clip common "
    "containers conv forward_hooks group_norm layer legacy_batch_norm loss padding pooling "
    "registry resampling rnn rnn_cells rnn_loops sync_batch_norm transformer",
    "oarlock.nn.functional": "activation adaptive_pooling batch_norm channel_dropout conv "
    "embedding group_norm loss padding pooling resampling",
    "oarlock.optimizer": "adaptive algorithms base lbfgs",
    "oarlock.profiler": "events profiler schedule",
    "oarlock.static": "input_spec",
    "oarlock.vision.datasets": "cifar folder mnist",
}
# Where the other names of a former module are now.
_NEW_HOMES = {
    "oarlock._debugging": ["oarlock.utils"],
    "oarlock._initializer": ["oarlock.nn.initializer"],
    "oarlock._overloads": ["oarlock._C"],
    "oarlock._parameter": ["oarlock.base.framework"],
    "oarlock.autograd._hooks": ["oarlock.autograd._hook_handles"],
    "oarlock.jit._load": ["oarlock.jit.translated_layer"],
    "oarlock.jit._static": ["oarlock.jit.dy2static.program_translator", "oarlock.jit.marker"],
    "oarlock.nn._attention": ["oarlock.nn.layer.transformer"],
    "oarlock.nn._clip": ["oarlock.nn.clip"],
    "oarlock.nn._forward_hooks": ["oarlock.nn.layer._forward_hooks"],
    "oarlock.nn._registry": ["oarlock.nn.layer._registry"],
}


class _FormerModules:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, stem = name.rpartition("._")
        loader: Any = self
        return (
            ModuleSpec(name, loader) if stem in _FORMER_MODULES.get(package, "").split() else None
        )

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        homes = [*_NEW_HOMES.get(module.__name__, ()), module.__package__]

        def find(name: str) -> Any:
            for home in () if name.startswith("__") else map(importlib.import_module, homes):
                if hasattr(home, name):
                    return getattr(home, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        module.__getattr__ = find


sys.meta_path.append(_FormerModules())
