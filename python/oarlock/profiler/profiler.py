"""The profiler, and the schedule of the steps that it records."""

from __future__ import annotations

import enum
import operator
import os
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence

from oarlock import _C
from oarlock._arguments import quote
from oarlock.profiler.profiler_statistic import SortedKeys
from oarlock.profiler.timer import StepTimer


class ProfilerState(enum.Enum):
    """READY warms up and keeps nothing. RECORD_AND_RETURN is the last step of a window."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler = Callable[[int], ProfilerState]


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After ``skip_first`` steps, cycles through so many closed, ready and recorded ones.

    It does so ``repeat`` times, or with 0 for ever.
    """
    closed, ready, record, repeat, skip_first = map(
        operator.index, (closed, ready, record, repeat, skip_first)
    )

    def state_at(step: int) -> ProfilerState:
        return ProfilerState(_C.scheduled_state(closed, ready, record, repeat, skip_first, step))

    try:
        state_at(0)
    except ValueError as error:
        raise AssertionError(str(error)) from None  # As in Paddle.
    return state_at


def to_scheduler(scheduler: Scheduler | Sequence[int] | None) -> Scheduler:
    """``(start, end)`` records those steps, without ``end``. None records all."""
    if scheduler is None:
        return lambda step: ProfilerState.RECORD
    if callable(scheduler):
        return scheduler
    if not (isinstance(scheduler, (tuple, list)) and len(scheduler) == 2):
        raise AssertionError(
            f"scheduler must be a function or (start, end), not {quote(scheduler)}"
        )
    start, end = max(scheduler[0], 0), scheduler[1]
    if end <= start:
        raise AssertionError(f"the scheduler {quote(scheduler)} holds no step")
    ready = min(start, 1)
    return make_scheduler(closed=start - ready, ready=ready, record=end - start, repeat=1)


class ProfilerTarget(enum.Enum):
    """Only the CPU is recorded."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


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
