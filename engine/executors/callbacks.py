"""The user's Tune callbacks, which are told of runs as they are and not of our trials."""

from collections.abc import Sequence
from typing import Any

from ray import tune
from ray.tune.callback import CallbackList

from ...errors import ModelsysError
from ..jobs import Outcome
from .trial import OURS


def outcome_in(result: dict[str, Any]) -> Outcome | None:
    """Only a trial's last result has one."""
    written = result.get(OURS, {}).get("outcome")
    return written and Outcome.from_json(written)


class Relay(CallbackList):
    """A trial starts, for them, with its first news. So a job that another driver holds makes no empty run."""

    def __init__(self, callbacks: Sequence[Any]) -> None:
        if strangers := [each for each in callbacks if not isinstance(each, tune.Callback)]:
            raise ModelsysError(
                f"callbacks must be instances of ray.tune.Callback, and {strangers[0]!r} is not"
            )
        super().__init__(list(callbacks))
        self._begun: dict[str, dict[str, Any]] = {}  # By trial: the arguments of `on_trial_start`.

    def on_trial_start(self, **info: Any) -> None:
        """See `_begin`."""

    def _begin(self, info: dict[str, Any]) -> None:
        if info["trial"].trial_id not in self._begun:
            self._begun[info["trial"].trial_id] = info
            super().on_trial_start(**info)

    def on_trial_result(self, result: dict[str, Any], **info: Any) -> None:
        if (outcome := outcome_in(result)) and outcome.is_busy:
            return
        self._begin(info)
        result = {name: value for name, value in result.items() if name != OURS}
        if result.get("step") == 0:  # Loggers take a step of 0 for none, and fall back on this count.
            result["training_iteration"] = 0
        super().on_trial_result(result=result, **info)

    def on_trial_complete(self, **info: Any) -> None:
        if self._begun.pop(info["trial"].trial_id, None):
            outcome = outcome_in(info["trial"].last_result)
            if outcome is None or outcome.failures:
                super().on_trial_error(**info)
            else:
                super().on_trial_complete(**info)

    def on_trial_error(self, **info: Any) -> None:
        self._begin(info)
        del self._begun[info["trial"].trial_id]
        super().on_trial_error(**info)

    def cut_short(self) -> None:
        """Tune says nothing of the trials that an interruption ends, and a logger would show them as running."""
        for info in list(self._begun.values()):
            self.on_trial_error(**info)

    # Tune writes its callbacks and their states into its folder, and they may hold keys.

    def get_state(self) -> None:
        return None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()
