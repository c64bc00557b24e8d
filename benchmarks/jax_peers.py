"""The same updates in JAX, from the same weights. Both sides are given one batch, ready made."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"

import jax
import jax.numpy as jnp
import numpy as np
from harness import cpu_seconds
from timed import parts

import modelsys as ms
from modelsys.parts import RNN, Gradient, PathIntegration
from modelsys.registry.tasks.navigation.readouts import Cartesian

Arrays = dict[str, jax.Array]


class OwnLoss(PathIntegration):
    def loss(self, network, batch):
        return {"loss": (self.integrate(network, batch).output - batch["target"]).square().mean()}


def recurrent_loss(gain: float, weights: Arrays, batch: Arrays) -> jax.Array:
    def step(state: jax.Array, drive: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = jnp.tanh(drive + state @ weights["recurrent.weight"].T)
        return state, state

    drives = gain * batch["displacement"] @ weights["input.weight"].T
    states = jax.lax.scan(step, batch["start"] @ weights["encoder.weight"].T, drives)[1]
    return jnp.square(states @ weights["readout.weight"].T - batch["target"]).mean()


def transformer_loss(options: Any, weights: Arrays, batch: Arrays) -> jax.Array:
    """With no biases, and a tied readout."""

    def normed(x: jax.Array, name: str) -> jax.Array:
        return jax.nn.standardize(x, epsilon=1e-5) * weights[f"{name}.weight"]

    def linear(x: jax.Array, name: str) -> jax.Array:
        return x @ weights[f"{name}.weight"].T

    tokens, mask = batch["tokens"], batch["mask"]
    x = weights["embedding.weight"][tokens[:, :-1]] + weights["position.weight"][: mask.shape[1]]
    for block in (f"blocks.{layer}" for layer in range(options.layers)):
        qkv = linear(normed(x, f"{block}.attention_norm"), f"{block}.qkv").reshape(
            *mask.shape, 3, options.heads, -1
        )
        mixed = jax.nn.dot_product_attention(*jnp.moveaxis(qkv, 2, 0), is_causal=True)
        x += linear(mixed.reshape(x.shape), f"{block}.attention_out")
        hidden = jax.nn.gelu(linear(normed(x, f"{block}.mlp_norm"), f"{block}.mlp_in"), approximate=False)
        x += linear(hidden, f"{block}.mlp_out")
    log_p = jax.nn.log_softmax(linear(normed(x, "final_norm"), "embedding"))
    return -(jnp.take_along_axis(log_p, tokens[:, 1:, None], -1)[..., 0] * mask).sum() / mask.sum()


@partial(jax.jit, static_argnums=0)
def adam(
    loss: Callable, state: tuple[Arrays, ...], batch: Arrays, step: int
) -> tuple[tuple[Arrays, ...], jax.Array]:
    def moved(weight: jax.Array, mean: jax.Array, square: jax.Array) -> jax.Array:
        return weight - 1e-3 * mean / (1 - 0.9**step) / (jnp.sqrt(square / (1 - 0.999**step)) + 1e-8)

    value, gradients = jax.value_and_grad(loss)(state[0], batch)
    means = jax.tree.map(lambda mean, each: 0.9 * mean + 0.1 * each, state[1], gradients)
    squares = jax.tree.map(lambda square, each: 0.999 * square + 0.001 * each**2, state[2], gradients)
    return (jax.tree.map(moved, state[0], means, squares), means, squares), value


def race(task: ms.Task, model: ms.Model, loss: Callable, size: int, updates: int) -> tuple[float, float]:
    """Milliseconds an update, for us and for JAX."""
    batch, training, losses = (
        task.sample(size, np.random.default_rng(0)),
        Gradient(steps=updates, batch_size=size),
        {},
    )
    object.__setattr__(task := task.changed(), "sample", lambda *_: batch)
    weights = {name: jnp.array(each.detach()) for name, each in model.create(task).named_parameters()}
    given, zeros = (
        {name: jnp.array(each) for name, each in batch.items()},
        jax.tree.map(jnp.zeros_like, weights),
    )

    def ours() -> None:
        losses["ours"] = training.train(task, model)[1]["loss"].values[0]

    def theirs() -> None:
        state, values = (weights, zeros, zeros), []
        for step in range(1, updates + 1):
            state, value = adam(loss, state, given, step)
            values.append(value)
        jax.block_until_ready(state)
        losses["theirs"] = np.mean(values[: training.log_every])

    adam(loss, (weights, zeros, zeros), given, 1)
    seconds = np.min([[cpu_seconds(each, 1) for each in (ours, theirs)] for _ in range(2)], 0)
    np.testing.assert_allclose(losses["ours"], losses["theirs"], rtol=1e-3)
    return tuple(1e3 * seconds / updates)


def races() -> Iterator[tuple[str, float, float, float | None]]:
    for kind, words in {PathIntegration: "", OwnLoss: ", with an own loss"}.items():
        task = kind(readout=Cartesian())
        loss = partial(recurrent_loss, task.velocity_gain)
        for units in (32, 64):
            costs = race(task, RNN(units=units, activation="tanh"), loss, 64, 400)
            yield f"a plain RNN of {units} units, 20 × 64 steps{words}", *costs, 1
    for experiment, size in {"stepwise/gap": 64, "stepwise/motifs": 32}.items():
        task, model, _ = parts(experiment)
        yield (
            f"the transformer of `{experiment}`",
            *race(task, model, partial(transformer_loss, model), size, 50),
            None,
        )
