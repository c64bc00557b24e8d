"""An analysis of your own: the eigenvalues of a network's recurrent weights."""

import numpy as np

import modelsys as ms
from modelsys.parts import RNN


@ms.register("spectral_radius")
class SpectralRadius(ms.Analysis):
    """A mode whose eigenvalue exceeds 1 in size grows until the units saturate, and can then hold a bit."""

    needs_task = None
    needs_model = RNN
    outputs = {
        "modulus": ms.Variable("size of the eigenvalue", "mode"),
        "radius": ms.Variable("spectral radius"),
    }

    def check(self, task, model):
        if model.cell != "plain":
            raise ms.Invalid("a gated cell has no single recurrent matrix")

    def measure(self, run):
        sizes = np.sort(np.abs(np.linalg.eigvals(run.model.recurrent.weight.cpu().numpy())))[::-1]
        return {"modulus": sizes, "radius": sizes[0]}
