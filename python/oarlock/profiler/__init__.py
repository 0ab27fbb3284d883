"""Where the time goes: by op, by backward node, by Layer and by line."""

from oarlock.profiler._events import RecordEvent, TracerEventType
from oarlock.profiler._profiler import (
    Profiler,
    ProfilerTarget,
    SortedKeys,
    SummaryView,
    export_chrome_tracing,
)
from oarlock.profiler._schedule import ProfilerState, make_scheduler
