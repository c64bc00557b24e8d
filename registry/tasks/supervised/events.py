"""From the times of a trial's events to its periods."""

import math
from collections.abc import Mapping
from typing import Any

from ...component import Invalid

SLACK = 1e-4  # In steps. A time that is a whole number of steps may have been rounded down when it was saved.


def periods_from(times: Mapping[str, Any], steps: int, dt: float | None, start: float) -> dict[str, slice]:
    """Each period begins with the step that holds its event, and lasts until the next. NaN is no event."""
    onsets = {}
    for name, time in times.items():
        if isinstance(time, str | bool):
            raise Invalid(f"the event '{name}' must be a time, not {time!r}", "events")
        if math.isnan(time):
            continue
        if dt is None and (time - start) % 1:
            raise Invalid(
                f"the event '{name}' is at {time:g}, which is no step. Give the length of a step as `dt`",
                "dt",
            )
        if not 0 <= (place := (time - start) / (dt or 1) + SLACK) < steps:
            raise Invalid(
                f"the event '{name}' at {time:g} lies outside its {steps} steps. Check `dt` and `start_time`, or "
                "write NaN for an event that did not happen",
                "events",
            )
        onsets[name] = math.floor(place)
    return {
        name: slice(first, min((each for each in onsets.values() if each > first), default=steps))
        for name, first in onsets.items()
    }
