"""Claims: a statistic of stored results, a threshold, and a control that must not pass."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from ..errors import ModelsysError
from ..registry.component import REQUIRED, Invalid, param, schema
from ..storage.submission import Submission
from ..storage.view import KEY
from .evidence import VALUE, Bound, Evidence, NoEvidence, Query, reduce_by
from .intervals import ANYWHERE, MISS, Best, Either, Estimate, Interval, Known, Mean, Rank
from .measurement import Measurement
from .verdicts import Verdict

Reduction = Literal["mean", "median", "min", "max", "sum"]
SEED = "seed"
SEED_COUNTS = (3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200, 500, 1000)  # Those that a verdict may ask for.


@schema
class Statistic(Query):
    """One number from a query. The steps run in the order of the fields."""

    skip_nan: bool = param(False, "Leave out NaN values of finished runs, and say how many.")
    passes: Bound | None = param(None, "Turn each value into 1 or 0, so that a mean is a share.")
    within: Reduction | None = param(None, "How each run's own dimensions are reduced, if not as `reduce`.")
    mean_over: tuple[str, ...] = param((), "Axes to average before going on.")
    along: str | None = param(None, "A numeric axis or dimension to take a trend along.")
    trend: Literal["slope", "log_slope", "correlation", "rank_correlation"] = param(
        "slope", "`log_slope` is the change for each doubling of `along`."
    )
    reduce: Reduction = param("mean", "How the values that remain become one.")
    minus: "Statistic | None" = param(None, "Subtracted, seed by seed too.")
    divided_by: "Statistic | None" = param(None, "The divisor, after any subtraction.")

    def check(self, submission: Submission, *dims: str | None) -> None:
        super().check(submission, self.along, *self.mean_over, *dims)
        for other in filter(None, [self.minus, self.divided_by]):
            other.check(submission, *dims)

    def measure(
        self, evidence: Evidence, unit: str = SEED, miss: float = MISS, seeds_matter: bool = False
    ) -> Measurement:
        """The labels of `unit` are the replicates that its interval is over.

        `seeds_matter` says that the claim's value varies with them, so they are replicates even if this does not.
        """
        table = self._complete(evidence.table(self), evidence)
        table.attrs["seeds_matter"] = seeds_matter
        for name in filter(None, [self.along, *self.mean_over, unit != SEED and unit]):
            if name not in [*table.attrs["axes"], *table.attrs["dims"]]:
                raise NoEvidence(f"'{name}' does not affect {self.of}")
        if unit == SEED and _is_same_on_every_seed(table):
            evidence.note(
                f"every seed gives the same {self.of}, so seeds are no replicates; name the claim's `unit`"
            )
        own, table = (self, table) if unit == SEED else self._over(unit, table)
        measured = attrs.evolve(own.of_table(table), miss=miss)
        for other, how in ((self.minus, np.subtract), (self.divided_by, np.divide)):
            if other is not None:
                measured = measured.combined(other.measure(evidence, unit, miss, seeds_matter), how)
        if not math.isfinite(measured.value):
            raise NoEvidence(f"the statistic of {self.of} is {measured.value}")
        return measured

    def _over(self, unit: str, table: pd.DataFrame) -> "tuple[Statistic, pd.DataFrame]":
        """With `unit` in the place of the seed, which becomes an axis like any other."""
        names = {unit: SEED, SEED: "seed of the run"}
        swapped = table.rename(columns=names)
        axes = dict.fromkeys([*(names.get(each, each) for each in table.attrs["axes"]), SEED])
        swapped.attrs = table.attrs | {"axes": list(axes), "is_over_runs": unit in table.attrs["axes"]}
        along, mean_over = (
            self.along and names.get(self.along, self.along),
            [names.get(x, x) for x in self.mean_over],
        )
        return attrs.evolve(self, along=along, mean_over=tuple(mean_over)), swapped  # type: ignore[misc]

    def of_table(self, table: pd.DataFrame) -> Measurement:
        """Of a table with no gaps, before `minus` and `divided_by`."""
        axes, bounds, is_fixed = table.attrs["axes"], self._bounds(table), _is_fixed(table)
        is_repeated, table = _is_same_on_every_seed(table), table.astype({VALUE: float})
        if self.passes is not None:
            table = table.assign(**{VALUE: self.passes.holds(table[VALUE]).astype(float)})
        kept = list(dict.fromkeys(filter(None, [*axes, self.along])))
        runs = reduce_by(table, kept, self.within or self.reduce)
        measured = self._over_seeds(runs, bounds, is_fixed)
        return attrs.evolve(measured, estimate=Known(measured.value, False)) if is_repeated else measured

    def _complete(self, table: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
        """Refuse to go on without a run or a value, since an absent one could be the one that fails."""
        if "experiment" in table:  # A run that two experiments share counts once.
            table = table[table["experiment"] == table.groupby(KEY)["experiment"].transform("first")]
        states = table.groupby("run")["state"].first()
        if unfinished := states[states != "done"].value_counts().to_dict():
            counts = " and ".join(f"{count} {state}" for state, count in unfinished.items())
            raise NoEvidence(f"of the {len(states)} runs of {self.of}: {counts}")
        if table[VALUE].dtype.kind not in "fiub":
            raise NoEvidence(f"{self.of} is not a number")
        if gaps := int(table[VALUE].isna().sum()):
            if not self.skip_nan:
                raise NoEvidence(f"{gaps} of the {len(table)} values of {self.of} are NaN")
            evidence.note(f"{gaps} of {len(table)} values of {self.of} are NaN and left out")
        if gaps == len(table):
            raise NoEvidence(f"no value of {self.of} is selected")
        return table.dropna(subset=[VALUE])

    def _bounds(self, table: pd.DataFrame) -> Interval:
        """What one seed's value is known to lie within."""
        if "sum" in (self.reduce, self.within):
            is_one_each = "seed" in table and table["seed"].is_unique
            if not is_one_each:
                return ANYWHERE
        if self.along is not None:
            return Interval(-1, 1) if self.trend.endswith("correlation") else ANYWHERE
        return Interval(0, 1) if self.passes is not None or table[VALUE].dtype.kind == "b" else ANYWHERE

    def _over_seeds(self, runs: pd.DataFrame, bounds: Interval, is_fixed: bool) -> Measurement:
        parts = self._parts(runs)
        value = self._reduce(parts)
        seeds = runs.groupby("seed") if "seed" in runs and self.along != "seed" else ()
        parts_by_seed = {seed: self._parts(own) for seed, own in seeds}
        by_seed = {seed: self._reduce(own) for seed, own in parts_by_seed.items()}
        count, is_rank = max(1, len(by_seed)), self.reduce in ("min", "median", "max")
        if is_fixed or count < 2:
            return Measurement(value, by_seed, count, Known(value, is_fixed))
        if is_rank and "seed" not in self.mean_over:
            return Measurement(
                value, by_seed, count, Rank(by_seed, bounds, self.reduce, value), is_ranked=True
            )

        @cache
        def without(seed: Any) -> dict[Any, float]:
            return self._parts(runs[runs["seed"] != seed])

        def estimate(of: Callable[[dict[Any, float]], float], scale: float = 1) -> Estimate:
            """A mean of the seeds' own values is judged by those. Anything else is also judged by the jackknife."""
            own = {
                seed: each
                for seed, each in ((s, of(p)) for s, p in parts_by_seed.items())
                if not math.isnan(each)
            }
            whole, ends = of(parts), Interval(*(scale * end for end in bounds))
            if len(own) < 2:
                return Known(whole, is_exact=False)
            mean = Mean({seed: scale * each for seed, each in own.items()}, ends)
            if math.isclose(mean.value, whole, rel_tol=1e-9, abs_tol=1e-12 * max(map(abs, own.values()))):
                return mean
            pseudo = {seed: len(own) * whole - (len(own) - 1) * of(without(seed)) for seed in own}
            return Either(whole, (mean, Mean(pseudo, ANYWHERE)))

        if self.reduce in ("min", "max"):
            rivals = [estimate(lambda each, name=name: each.get(name, math.nan)) for name in parts]  # type: ignore[misc]
            return Measurement(value, by_seed, count, Best(rivals, self.reduce == "max"))
        is_total = self.reduce == "sum" and "seed" not in self.mean_over
        return Measurement(value, by_seed, count, estimate(self._reduce, count if is_total else 1))

    def _parts(self, runs: pd.DataFrame) -> dict[Any, float]:
        """The values that `reduce` makes one, by their labels."""
        labels = [name for name in runs.columns if name not in (VALUE, *self.mean_over)]
        if self.mean_over:
            runs = reduce_by(runs, labels, "mean")
        if self.along is None:
            return dict(zip(map(repr, runs[labels].to_numpy(object).tolist()), runs[VALUE], strict=True))
        others = [name for name in labels if name != self.along and not self._follows_along(runs, name)]
        lines = runs.groupby(others, dropna=False) if others else [((), runs)]
        return {repr(name): self._trend(line) for name, line in lines}

    def _reduce(self, parts: dict[Any, float]) -> float:
        return float(getattr(np, self.reduce)(list(parts.values()))) if parts else math.nan

    def _follows_along(self, runs: pd.DataFrame, name: str) -> bool:
        """Whether a label is tied to `along`, as the paths of one zip axis are."""
        return bool(runs.groupby(self.along, dropna=False)[name].nunique(dropna=False).max() == 1)

    def _trend(self, line: pd.DataFrame) -> float:
        x, y = pd.to_numeric(line[self.along], errors="coerce").astype(float), line[VALUE]
        if x.isna().any() or (self.trend == "log_slope" and x.min() <= 0):
            raise NoEvidence(f"a {self.trend} cannot be taken along the labels {list(line[self.along])}")
        if x.nunique() < 2:
            return math.nan
        if self.trend.endswith("slope"):
            x = np.log2(x) if self.trend == "log_slope" else x
            return float(x.cov(y) / x.var())
        # A flat line has no trend. Calling that 0 lets it serve as a control.
        return (
            float(x.corr(y, "pearson" if self.trend == "correlation" else "spearman"))
            if y.nunique() > 1
            else 0.0
        )


def _is_fixed(table: pd.DataFrame) -> bool:
    """Whether the seed has no part in these values by construction: they are declared so, or are one result."""
    seeds = table.groupby("seed") if "seed" in table else None
    if table.attrs.get("is_fixed"):
        return seeds is None or seeds[VALUE].agg(tuple).nunique() == 1
    if seeds is None or len(seeds) < 2 or not table.attrs.get("is_over_runs", True):
        return False
    return seeds[KEY].agg(tuple).nunique() == 1


def _is_same_on_every_seed(table: pd.DataFrame) -> bool:
    """Whole numbers, such as a perfect score, can agree by chance. Others agree because the seed changes nothing."""
    if table.attrs.get("seeds_matter") or SEED not in table or table[SEED].nunique() < 2:
        return False
    if not (table[VALUE].astype(float) % 1).any():
        return False
    return table.groupby(SEED)[VALUE].agg(tuple).nunique() == 1 and not _is_fixed(table)


@schema
class Claim:
    """A sentence that stored results can bear out."""

    says: str = param(REQUIRED, "The claim in words.")
    statement: int | str | None = param(None, "The statement of a paper that it tests, by number or name.")
    paper: str | float | None = param(None, "What the paper reports.")
    value: Statistic = param(REQUIRED, "The statistic that must pass.")
    control: Statistic | None = param(None, "One that must not pass.")
    expect: Bound = param(REQUIRED, "What passing means.")
    expect_control: Bound | None = param(None, "Limits that the control must meet as well.")
    unit: str = param(
        SEED,
        "The axis or dimension whose labels are the replicates, such as facts or data sets.",
        absent_at=SEED,
    )
    experiments: tuple[str, ...] = param((), "Specs to pool along `experiment`, in place of this one.")
    known_gap: str | None = param(None, "Why it fails, if it does. It then leaves the exit status alone.")

    def __attrs_post_init__(self) -> None:
        if self.expect_control and not self.control:
            raise Invalid("there is no control to expect this of", "expect_control")

    def check(self, submission: Submission) -> None:
        for statistic in filter(None, [self.value, self.control]):
            statistic.check(submission, None if self.unit == SEED else self.unit)

    def judge(self, name: str, evidence: Evidence, miss: float = MISS) -> "Judgement":
        evidence = evidence.pooling(self.experiments)
        value = control = None
        try:
            value = self.value.measure(evidence, self.unit, miss)
            if self.control:
                control = self.control.measure(evidence, self.unit, miss, value.interval() is not None)
        except ModelsysError as error:
            verdict, reasons = "untested", [str(error)]
        else:
            reasons = self._objections(value, control)
            verdict = "fails" if reasons else "holds"
            if self.unit != SEED:
                evidence.note(
                    f"what stands under `seeds` counts labels of {self.unit}, which the interval is over"
                )
        experiment = evidence.view.submission.stored_name
        return Judgement(experiment, name, self, verdict, value, control, [*reasons, *evidence.notes])

    def _objections(self, value: Measurement, control: Measurement | None) -> list[str]:
        objections = [] if self.expect.holds(value.value) else [f"the value is not {self.expect}"]
        if control and self.expect.holds(control.value):
            objections.append("the control passes too")
        elif control and self.expect_control and not self.expect_control.holds(control.value):
            objections.append(f"the control is not {self.expect_control}")
        return objections


@attrs.frozen
class Judgement:
    """A claim beside its measurements, which can still say what more seeds would show."""

    experiment: str
    name: str
    claim: Claim
    verdict: str  # holds, fails or untested
    value: Measurement | None
    control: Measurement | None
    notes: list[str]

    def as_verdict(self) -> Verdict:
        value, control = self.value, self.control
        return Verdict(
            experiment=self.experiment,
            claim=self.name,
            verdict=self.verdict,
            value=value.value if value else None,
            control=control.value if control else None,
            interval=value.interval() if value else None,
            control_interval=control.interval() if control else None,
            seeds=value.seed_count if value else None,
            firm=self.is_firm(),
            statement=self.claim.statement,
            says=self.claim.says,
            expect=str(self.claim.expect),
            firmness=self.firmness,
            by_seed=list(value.by_seed.values()) if value else [],
            passing_seeds=self.passing_seeds,
            known_gap=self.claim.known_gap,
            notes=self.notes,
        )

    def is_firm(self, seeds: int = 0) -> bool:
        """Whether all values within the intervals give this verdict: as they are, or with more `seeds`."""
        if self.value is None or self.verdict == "untested":
            return False
        value = self.value.interval(seeds)
        passes = [self.claim.expect.decides(value)]
        if self.control:
            control = self.control.interval(seeds)
            passes_too = self.claim.expect.decides(control)
            passes.append(None if passes_too is None else not passes_too)
            if self.claim.expect_control:
                passes.append(self.claim.expect_control.decides(control))
        return all(passes) or False in passes

    @property
    def firmness(self) -> str:
        """In words, with a rough count of the seeds that would settle it if means and spreads stayed."""
        if self.verdict == "untested":
            return ""
        if self.is_firm():
            return "firm"
        if enough := next(filter(self.is_firm, SEED_COUNTS), None):
            return f"not firm: needs about {enough} {'seeds' if self.claim.unit == SEED else 'replicates'}"
        if any(each.interval() is None and not each.spread for each in (self.value, self.control) if each):
            return "not firm: no spread over seeds"
        return "not firm: more seeds may not settle it"

    @property
    def passing_seeds(self) -> str:
        """For a ranked value, how many seeds meet the limit alone."""
        if not (self.value and self.value.is_ranked and len(self.value.by_seed) > 1):
            return ""
        passing = sum(map(self.claim.expect.holds, self.value.by_seed.values()))
        return f"{passing} of {len(self.value.by_seed)} seeds pass"
