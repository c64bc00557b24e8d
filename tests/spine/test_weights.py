"""The analysis of weights, against known answers."""

import numpy as np
import pytest
import torch

import modelsys as ms
from modelsys.analyses.general.weights import Fourier
from modelsys.parts import RNN, ModularArithmetic, PathIntegration, Transformer, WeightStatistics
from modelsys.registry.component import Invalid


def test_norms_and_spectra_of_a_plain_module():
    network, start = (
        torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 3, bias=False)) for _ in "ab"
    )
    for module, turn in ((network, 2.0), (start, 1.0)):
        module[0].weight.data = torch.tensor([[0, -turn], [turn, 0]])
        module[0].bias.data.zero_()
        module[1].weight.data = torch.tensor([[3.0, 0], [0, 4], [0, 0]])
    found = WeightStatistics()(ms.Run(model=network, initial_model=lambda: start))
    assert found["parameter"].values.tolist() == ["0.weight", "0.bias", "1.weight"]
    expected = {
        "norm": [8**0.5, 0, 5],
        "change": [2**0.5, 0, 0],
        "relative_change": [1, np.nan, 0],
        "total_norm": 33**0.5,
        "total_relative_change": (2 / 27) ** 0.5,
        "singular_value": [[2, 2], [np.nan, np.nan], [4, 3]],
        "stable_rank": [2, np.nan, 25 / 16],
        "eigenvalue_imaginary": [[2, -2], [np.nan, np.nan], [np.nan, np.nan]],
        "spectral_radius": [2, np.nan, np.nan],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, err_msg=name)
    assert np.isnan(WeightStatistics()(ms.Run(model=network))["total_change"])
    network[0].weight.data[0, 0] = torch.nan
    np.testing.assert_allclose(
        WeightStatistics()(ms.Run(model=network))["stable_rank"], [np.nan, np.nan, 25 / 16]
    )


def test_a_structured_matrix_is_analysed_as_the_network_uses_it():
    network = RNN(units=6, rank=2, excitatory=0.5).create(PathIntegration())
    found = WeightStatistics(parameters=("recurrent",))(ms.Run(model=network)).sel(
        parameter="recurrent.weight"
    )
    assert (found["singular_value"] > 1e-5).sum() == 2
    radius = torch.linalg.eigvals(network.recurrent_weight()).abs().max().item()
    assert found["spectral_radius"] == pytest.approx(radius, 1e-4)


def test_the_fourier_spectrum_of_known_waves():
    task, model = ModularArithmetic(modulus=8), Transformer(width=2, heads=1)
    network, phase = model.create(task), torch.arange(8) * torch.pi / 4
    network.embedding.weight.data[:8] = torch.stack([5 + 2 * torch.sin(3 * phase), torch.cos(4 * phase)], 1)
    found = WeightStatistics(fourier=Fourier(period=8))(ms.Run(model=network))
    np.testing.assert_allclose(found["power"].sel(frequency=[1, 2, 3, 4]), [0, 0, 2 / 3, 1 / 3], atol=1e-6)
    assert found["frequencies_used"] == pytest.approx(9 / 5)
    for options, message in [
        ({"fourier": Fourier(period=10)}, "9 rows"),
        ({"fourier": Fourier(period=8, of="embeding.weight")}, "Did you mean 'embedding.weight'"),
        ({"parameters": ("block",)}, "no parameter 'block'"),
    ]:
        with pytest.raises(Invalid, match=message):
            WeightStatistics(**options).check(task, model)


def test_change_is_from_the_weights_that_a_training_started_from(lab):
    along = "analyses.weights: {type: weights, at: checkpoints}\ntraining: {steps: 4, checkpoints: [0, 4]}\n"
    lab.run(along, "first")
    assert not lab.run(along + "model: {from: {spec: first.yaml}}", "second").failures
    for name in ("first", "second"):
        run = ms.load_run("results", name)
        start, end = (torch.nn.utils.parameters_to_vector(run.model_at(step).parameters()) for step in (0, 4))
        np.testing.assert_allclose(
            run.results["weights"]["total_change"], [0, (end - start).norm().item()], 1e-5
        )
        assert WeightStatistics()(run)["total_change"] == run.results["weights"]["total_change"][1]
