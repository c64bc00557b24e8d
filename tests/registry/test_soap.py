import pytest
import torch
from torch import nn

from modelsys.registry.component import Invalid
from modelsys.registry.training.optimizers import AdamW
from modelsys.registry.training.soap import SOAP


def descend(rule, start, loss, steps):
    weights = nn.ParameterDict({"w": start.clone()})
    optimizer = rule.build(weights)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(weights["w"]).backward()
        optimizer.step()
    return weights["w"].detach()


def random(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def test_on_a_vector_it_is_adamw():
    shared = {"lr": 0.1, "weight_decay": 0.3, "decays": "all", "betas": (0.9, 0.99), "eps": 1e-8}
    ours, adam = (descend(rule(**shared), random(5), lambda w: w.cos().sum(), 30) for rule in (SOAP, AdamW))
    torch.testing.assert_close(ours, adam)


def test_it_follows_a_slanted_valley_that_adam_cannot():
    mixing = torch.logspace(0, -3, 6, dtype=torch.float64)[:, None] * torch.linalg.qr(random(6, 6)).Q
    start = random(6, 8)
    ours, adam = (
        descend(rule(lr=0.05, betas=(0.9, 0.99)), start, lambda w: (mixing @ w).square().sum(), 300).norm()
        for rule in (SOAP, AdamW)
    )
    assert ours < 0.1 * adam


def test_only_the_named_weights_decay():
    layer = nn.Linear(2, 2)
    before = [weight.detach().clone() for weight in layer.parameters()]
    optimizer = SOAP(lr=0.1, weight_decay=2, decayed=("bias",)).build(layer)
    (0 * layer(torch.ones(2)).sum()).backward()
    optimizer.step()
    torch.testing.assert_close([layer.weight, layer.bias], [before[0], 0.8 * before[1]])
    with pytest.raises(Invalid, match="trains no weight 'bais'"):
        SOAP(decayed=("bais",)).build(layer)
