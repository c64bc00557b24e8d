"""The plane in which activity holds its two beliefs, and how observations move them.

`belief_plane` and `coupling` take any activity matrix with a trial table, so they serve recorded neurons.
"""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from ...registry.component import Invalid, register
from ...registry.models.base import NeuralModel
from ...registry.models.sequence import SequenceNetwork
from ...registry.tasks.ibl.bayes import block_beliefs
from ...registry.tasks.ibl.loop import Rollout
from ...registry.tasks.ibl.networks import replay
from ...registry.tasks.ibl.task import IBL
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from ..general.dimensionality import principal_components

FITTED = 0.67  # Fits use this first share of the samples. A random split would leak neighbouring steps.
SHOWN = 600  # Steps kept for figures.


@attrs.frozen
class BeliefPlane:
    coordinates: np.ndarray  # (sample, stimulus and block)
    axes: np.ndarray  # (stimulus and block, unit), each of length 1
    variance_share: float
    angle: float  # Degrees between the axes.
    plane_decoding: float  # Held-out accuracy on the block, from the plane
    full_decoding: float  # and from all units.


def belief_plane(
    activity: np.ndarray,
    trials: pd.DataFrame,
    trial: np.ndarray | None = None,
    readout: np.ndarray | None = None,
) -> BeliefPlane:
    """Find a stimulus axis and a block axis within the first two principal components.

    `activity` is (sample, unit), in order of time. `trial` gives each sample's row of `trials`; without
    it there is one sample a trial. The stimulus axis follows `readout`, or else a decoder of the choice.
    """
    samples = _per_sample(activity, trials, trial)
    if not np.ptp(activity, axis=0).any():
        raise Invalid("the activity never varies, so it has no plane")
    pca = principal_components(activity, 2)
    plane = pca.transform(activity)
    block_axis, plane_decoding = _decode(plane, samples, "block")
    stimulus_axis = _decode(plane, samples, "choice")[0] if readout is None else pca.components_ @ readout
    axes = np.stack([axis / np.linalg.norm(axis) for axis in (stimulus_axis, block_axis)])
    return BeliefPlane(
        coordinates=plane @ axes.T,
        axes=axes @ pca.components_,
        variance_share=pca.explained_variance_ratio_.sum(),
        angle=np.degrees(np.arccos(np.clip(axes[0] @ axes[1], -1, 1))),
        plane_decoding=plane_decoding,
        full_decoding=_decode(activity, samples, "block")[1],
    )


def coupling(
    coordinates: np.ndarray, trials: pd.DataFrame, trial: np.ndarray, evidence: np.ndarray | None = None
) -> np.ndarray:
    """The slope of each coordinate's change, from sample to sample within a trial, on the evidence.

    `evidence` is right minus left at each sample, and NaN where nothing is shown. It defaults to the
    trial's signed contrast.
    """
    samples = _per_sample(coordinates, trials, trial)
    evidence = (samples["side"] * samples["contrast"]).to_numpy() if evidence is None else evidence
    used = (np.diff(trial) == 0) & ~np.isnan(evidence[1:])
    if used.sum() < 2:
        raise Invalid("coupling needs trials with two or more samples each")
    return np.polyfit(evidence[1:][used], np.diff(coordinates, axis=0)[used], 1)[0]


def _per_sample(activity: np.ndarray, trials: pd.DataFrame, trial: np.ndarray | None) -> pd.DataFrame:
    if absent := [name for name in ("block", "side", "contrast", "choice") if name not in trials]:
        raise Invalid(f"the trial table has no column '{absent[0]}'; `read_trials` converts the IBL's tables")
    samples = trials if trial is None else trials.iloc[trial]
    if np.ndim(activity) != 2 or len(activity) != len(samples):
        raise Invalid(f"activity must be {len(samples)} samples by units, not of shape {np.shape(activity)}")
    if not np.isfinite(activity).all():
        raise Invalid(f"activity is not finite at sample {np.argwhere(~np.isfinite(activity))[0, 0]}")
    return samples


def _decode(features: np.ndarray, samples: pd.DataFrame, column: str) -> tuple[np.ndarray, float]:
    """The weights and held-out accuracy of a logistic decoder of a side. Samples with side 0 are left out."""
    sides = samples[column].to_numpy()
    features, sides = features[sides != 0], sides[sides != 0]
    split = int(FITTED * len(sides))
    if len(set(sides[:split])) < 2:
        raise Invalid(f"the first two thirds of the samples must have both sides of '{column}'")
    decoder = LogisticRegression(solver="newton-cholesky").fit(features[:split], sides[:split])
    return decoder.coef_[0], decoder.score(features[split:], sides[split:])


def network_plane(network: SequenceNetwork, rollout: Rollout) -> BeliefPlane:
    """The readout is found by regression, so the network may compute its outputs as it likes."""
    logits, hidden = (
        rollout.rows(each.detach().double().cpu().numpy()) for each in replay(network, rollout)[:2]
    )
    readout = LinearRegression().fit(hidden, logits[:, 1] - logits[:, 0]).coef_
    return belief_plane(hidden, rollout.table(), rollout.trial_of_rows(), readout)


def check_has_plane(task: IBL, model: NeuralModel) -> None:
    network = model.create(task)
    if network(network.as_input(np.zeros((1, 1, task.interface().inputs)))).hidden.shape[-1] < 2:
        raise Invalid("a belief plane needs a network of at least 2 units", "type")


@register("belief_plane")
class Beliefs(Analysis):
    """A network's belief plane, its match to the Bayesian belief in the block, and the beliefs' coupling.

    The observer's belief in the block waits for the end of a trial. A positive block slope means that
    the network's moves with every observation.
    """

    needs_task = IBL
    needs_model = NeuralModel
    outputs = {
        "variance_share": Variable("variance in the first two components"),
        "angle": Variable("angle between the stimulus and block axes", units="degrees"),
        "plane_decoding": Variable("block decoding from the plane"),
        "full_decoding": Variable("block decoding from all units"),
        "decoding_loss": Variable("block decoding from all units minus that from the plane"),
        "block_correlation": Variable("correlation of the block coordinate with the observer's belief"),
        "stimulus_slope": Variable("change of the stimulus coordinate per unit of evidence"),
        "block_slope": Variable("change of the block coordinate per unit of evidence"),
        "slope_ratio": Variable("stimulus slope over block slope"),
        "observer_block_slope": Variable("change of the observer's block belief per unit of evidence"),
        "stimulus_coordinate": Variable("stimulus coordinate", "time"),
        "block_coordinate": Variable("block coordinate", "time"),
        "true_block": Variable("block", "time"),
        "observer_belief": Variable("the observer's P(right block)", "time"),
    }

    def check(self, task: Any, model: NeuralModel) -> None:
        check_has_plane(task, model)

    @undefined_results()
    def measure(self, run: Run[IBL, SequenceNetwork]) -> Results:
        rollout = run.task.test(run.model, run.rng)
        plane, trials, trial = network_plane(run.model, rollout), rollout.table(), rollout.trial_of_rows()
        before, after = block_beliefs(trials, run.task.concordance)
        evidence = np.where(rollout.observing, rollout.inputs[..., 1] - rollout.inputs[..., 0], np.nan)
        beliefs = np.column_stack([plane.coordinates, before[trial]])
        slopes = coupling(beliefs, trials, trial, rollout.rows(evidence))
        last_steps = trials["steps"].cumsum() - 1
        return {
            **attrs.asdict(plane, filter=lambda field, _: field.name in self.outputs),
            "decoding_loss": plane.full_decoding - plane.plane_decoding,
            "block_correlation": np.corrcoef(plane.coordinates[last_steps, 1], after)[0, 1],
            **dict(zip(("stimulus_slope", "block_slope", "observer_block_slope"), slopes, strict=True)),
            "slope_ratio": slopes[0] / slopes[1],
            "stimulus_coordinate": beliefs[:SHOWN, 0],
            "block_coordinate": beliefs[:SHOWN, 1],
            "observer_belief": beliefs[:SHOWN, 2],
            "true_block": trials["block"].to_numpy()[trial[:SHOWN]],
        }
