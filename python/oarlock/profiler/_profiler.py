"""The profiler. Recording, adding up and formatting are in C++."""

from __future__ import annotations

import enum
import os
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence

from oarlock import _C
from oarlock._arguments import quote
from oarlock.profiler._schedule import ProfilerState, Scheduler, to_scheduler
from oarlock.profiler._timer import StepTimer


class ProfilerTarget(enum.Enum):
    """Only the CPU is recorded."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


class SortedKeys(enum.Enum):
    """The order of a summary's rows. Only the CPU's keys are supported."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


class SummaryView(enum.Enum):
    """The parts of a summary."""

    DeviceView = 0
    OverView = 1
    ModelView = 2
    DistributedView = 3
    KernelView = 4
    OperatorView = 5
    MemoryView = 6
    MemoryManipulationView = 7
    UDFView = 8


# In the order of profiler::Table.
_TABLES = {
    "overview": SummaryView.OverView,
    "ops": SummaryView.OperatorView,
    "nodes": SummaryView.OperatorView,
    "program_kernels": SummaryView.KernelView,
    "layers": SummaryView.ModelView,
    "lines": SummaryView.ModelView,
    "user_events": SummaryView.UDFView,
    "memory": SummaryView.MemoryView,
}


def export_chrome_tracing(
    dir_name: str | os.PathLike[str], worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """An ``on_trace_ready`` that writes each window into ``dir_name``, for Perfetto to open."""
    os.makedirs(dir_name, exist_ok=True)

    def export(profiler: Profiler) -> None:
        worker = worker_name or f"host_{os.uname().nodename}pid_{os.getpid()}"
        seconds, microseconds = divmod(time.time_ns() // 1000, 10**6)
        now = time.strftime("%Y_%m_%d_%H_%M_%S", time.localtime(seconds))
        name = f"{worker}_time_{now}_{microseconds:06}.paddle_trace.json"
        profiler.export(os.path.join(dir_name, name))

    return export


class Profiler:
    """Records ops, backward nodes, Layers and the kernels of static functions, on all threads.

    ``scheduler`` is ``(start, end)``, or a function such as ``make_scheduler`` gives. After each
    window ``on_trace_ready`` gets the profiler; by default it writes a trace into ./profiler_log.
    With ``timer_only``, only ``step_info`` works, and ops run at full speed.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | Sequence[int] | None = None,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        if emit_nvtx or custom_device_types or with_flops:
            name = (
                "emit_nvtx" if emit_nvtx else "with_flops" if with_flops else "custom_device_types"
            )
            raise NotImplementedError(f"Profiler: {name} is not supported")
        for target in map(ProfilerTarget, targets or ()):
            if target is not ProfilerTarget.CPU:
                warnings.warn(f"Profiler: it records the host, and no {target.name}", stacklevel=2)
        if on_trace_ready is not None and not callable(on_trace_ready):
            raise TypeError(
                f"Profiler: on_trace_ready must be callable, not {quote(on_trace_ready)}"
            )
        self.scheduler = to_scheduler(scheduler)
        self.on_trace_ready = on_trace_ready
        self.timer_only = timer_only
        self.step_num = 0
        self._timer = StepTimer()
        this = weakref.proxy(self)  # So that a profiler which is dropped stops.
        self._native = _C.Profiler(
            lambda step: ProfilerState(this.scheduler(step)).value,
            lambda: this._hand_over(),
            bool(record_shapes),
            bool(profile_memory),
        )

    @property
    def current_state(self) -> ProfilerState:
        """What the profiler does in this step."""
        return ProfilerState(self._native.state())

    def start(self) -> None:
        """Begins the first step. Only one profiler may be started at a time."""
        if not self.timer_only:
            self._native.start()
        self._timer.start()

    def step(self, num_samples: int | None = None) -> None:
        """Ends a step and begins the next. ``num_samples`` is for ``step_info``."""
        if self._timer not in StepTimer.running:
            raise RuntimeError("Profiler: step() comes after start()")
        self._timer.end_step(num_samples)
        self.step_num += 1
        if not self.timer_only:
            self._native.step()
        if self._timer in StepTimer.running:
            self._timer.start()

    def stop(self) -> None:
        """Ends the recording, and hands over the window that was open."""
        self._timer.stop()
        self._native.stop()

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _hand_over(self) -> None:
        (self.on_trace_ready or export_chrome_tracing("./profiler_log/"))(self)

    def step_info(self, unit: str | None = None) -> str:
        """The average time of the steps since the last call, and their ``unit`` per second."""
        return self._timer.report(unit or "samples")

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Writes the latest window as a Chrome trace."""
        if format != "json":
            raise NotImplementedError(
                f"Profiler: only the format 'json' is written, not {quote(format)}"
            )
        self._native.profile().export_chrome_tracing(path)

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        """Prints the latest window as tables. ``op_detail`` splits times into their parts."""
        key = SortedKeys(sorted_by)
        if key.name.startswith("GPU"):
            raise NotImplementedError(f"summary: there are no GPU times to sort by {key.name}")
        chosen = [views] if isinstance(views, SummaryView) else views or SummaryView
        wanted = set(map(SummaryView, chosen))
        tables = [i for i, view in enumerate(_TABLES.values()) if view in wanted]
        if not tables:
            raise NotImplementedError(f"summary: there is no table for {views}")
        profile = self._native.profile()
        print(profile.summary(key.value, bool(op_detail), bool(thread_sep), time_unit, tables))

    def rows(self, table: str) -> list[_C.ProfileRow]:
        """One table of the summary as data, with times in nanoseconds.

        It is "overview", "ops", "nodes", "program_kernels", "layers", "lines", "user_events" or
        "memory".
        """
        if table not in _TABLES:
            raise ValueError(f"rows: the table must be one of {list(_TABLES)}, not {quote(table)}")
        return self._native.profile().rows(list(_TABLES).index(table))
