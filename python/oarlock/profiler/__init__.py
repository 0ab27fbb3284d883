"""Where the time goes: by op, by backward node, by Layer and by line."""

from oarlock.profiler.profiler import (
    Profiler,
    ProfilerState,
    ProfilerTarget,
    SummaryView,
    export_chrome_tracing,
    make_scheduler,
)
from oarlock.profiler.profiler_statistic import SortedKeys
from oarlock.profiler.utils import RecordEvent, TracerEventType
