"""Putting a stage's interventions in force on every model that its analysis is given."""

from typing import Any

import attrs

from ..analyses.base import Run
from ..analyses.interventions.base import Intervention
from ..registry.component import Invalid
from ..registry.streams import global_streams, stream
from ..specs.stages import Subject
from ..specs.structure import rebuild


@attrs.define
class Intervening:
    _idle: list[set[str]] = attrs.Factory(list)  # For each model, the sites at which no edit has acted yet,
    _unmet: list[set[str]] = attrs.Factory(list)  # and the timings that no step has met.

    def upon(self, run: Run[Any, Any], subject: Subject) -> None:
        """Each has random streams of its own, so stages that differ only in `under` see the same trials."""
        interventions = [rebuild(each, Intervention) for each in subject.under]
        plain = attrs.evolve(run)

        def changed(model: Any) -> Any:
            for number, intervention in enumerate(interventions if model is not None else ()):
                purpose = "intervention", number
                with global_streams(subject.seed, *purpose):
                    intervention.apply(attrs.evolve(plain, model=model, rng=stream(subject.seed, *purpose)))
            if model is not None:
                self._idle.append(model.idle_sites)
                model.idle_sites.update(model.edits)  # An intervention may have run the network itself.
                self._unmet += [model.clock.idle] if model.clock else []
            return model

        run.model = changed(run.model)
        run.model_at = lambda step: changed(plain.model_at(step))
        run.initial_model = lambda: changed(plain.initial_model())

    def require_effect(self, analysis: str) -> None:
        if self._idle and (sites := set.intersection(*self._idle)):
            raise Invalid(
                f"'{analysis}' ran no pass through the site '{min(sites)}', so `under` changed nothing"
            )
        if self._unmet and (timings := set.intersection(*self._unmet)):
            raise Invalid(f"no step of any trial met {min(timings)}, so that part of `under` changed nothing")
