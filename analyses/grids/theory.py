"""What the targets alone predict (Sorscher et al., 2019; Schaeffer et al., 2022).

With P the positions × cells matrix of targets, learning acts roughly as dg/dt = −λg + PPᵀg under g ≥ 0. A
lattice can form only if the spectrum of PPᵀ peaks on a ring of wavenumbers above 0.
"""

import numpy as np
from scipy import fft

from ...registry.component import param, register
from ...registry.tasks.navigation.path_integration import PathIntegration
from ...registry.tasks.navigation.readouts import as_tensor
from ...registry.tasks.navigation.walks import lattice
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from .maps import square_maps
from .synthetic import MadeMaps


def target_spectrum(task: PathIntegration, bins: int) -> np.ndarray:
    """The 2-D transform of PPᵀ averaged over equal displacements in a periodic box.

    That average sums the cells' autocorrelations, so this sums their power spectra. k = 0 is dropped.
    """
    targets = task.code.encode(as_tensor(lattice(task.box, bins))).double().numpy()
    power = np.square(np.abs(fft.fft2(targets, axes=(0, 1)))).sum(-1)
    power[0, 0] = 0
    return power / power.max()


@register("target_spectrum")
class TargetSpectrum(Analysis):
    """The targets' power by wavenumber, and the hexagonal period 4π / (√3 k) that its peak predicts."""

    needs_task = PathIntegration
    needs_model = None
    outputs = {
        "wavenumber": Variable("wavenumber", "wavenumber", "rad/m"),
        "power": Variable("power, relative to the peak", "wavenumber"),
        "ring_contrast": Variable("peak power over that of the longest wave"),
        "predicted_period": Variable("predicted grid period", units="m"),
    }

    bins: int = param(44, "Along each side.", at_least=8, at_most=512)

    def measure(self, run: Run[PathIntegration, None]) -> Results:
        spectrum, cycles = target_spectrum(run.task, self.bins), fft.fftfreq(self.bins, 1 / self.bins).round()
        squared = np.add.outer(cycles**2, cycles**2)
        shells = np.unique(squared[(squared > 0) & (squared <= (self.bins / 4) ** 2)])
        wavenumbers = 2 * np.pi * np.sqrt(shells) / run.task.box
        power = np.array([spectrum[squared == shell].mean() for shell in shells])
        power /= power.max()
        # The box admits few wavenumbers, so the peak is placed among the strongest by their power.
        peak = np.average(wavenumbers, weights=(power - 0.8).clip(0))
        return {
            "wavenumber": wavenumbers.round(9),
            "power": power,
            "ring_contrast": 1 / power[0],
            "predicted_period": 4 * np.pi / (np.sqrt(3) * peak) if power.argmax() else np.nan,
        }


@register("pattern_formation")
class PatternFormation(MadeMaps):
    """Maps grown from noise by the targets' kernel on a periodic box: amplify, rectify, normalise."""

    needs_task = PathIntegration

    units: int = param(32, "Maps to grow.", at_least=1)
    rounds: int = param(400, "Of the dynamics.", at_least=1)
    rate: float = param(0.5, "The strongest wave's gain in a round.", above=0)

    def measure(self, run: Run[PathIntegration, None]) -> Results:
        gain = 1 + self.rate * target_spectrum(run.task, self.bins)[:, : self.bins // 2 + 1]
        maps = run.rng.random((self.units, self.bins, self.bins))
        for _ in range(self.rounds):
            maps = fft.irfft2(gain * fft.rfft2(maps), maps.shape[1:]).clip(0)
            maps /= np.linalg.norm(maps, axis=(1, 2), keepdims=True)
        return square_maps(maps, run.task.box)
