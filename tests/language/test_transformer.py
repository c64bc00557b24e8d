import numpy as np
import pytest
import torch
import transformers

from modelsys.registry.component import Invalid
from modelsys.registry.models.language import Cache
from modelsys.registry.models.language.lstm import LSTMLanguageModel
from modelsys.registry.models.language.transformer import Transformer, TransformerNetwork
from modelsys.registry.tasks.compositional.task import Compositions
from modelsys.registry.tasks.language import LanguageTask, Tokens, document_batch
from modelsys.registry.training.base import Fitting
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import AdamW
from modelsys.registry.training.schedules import Cosine

TASK = Compositions(length=3)
MODELS = {
    "transformer": Transformer(width=16, init_std=0.5),
    "untied, biased, few positions": Transformer(width=16, init_std=0.5, tied=False, bias=True, positions=3),
    "no mlp": Transformer(width=16, init_std="fan_in", mlp_width=0),
    "rotary": Transformer(
        width=16, init_std=0.5, position_encoding="rotary", norm="rms", activation="swiglu"
    ),
    "sinusoidal": Transformer(
        width=16, init_std=0.3, position_encoding="sinusoidal", norm="none", activation="relu"
    ),
    "no positions": Transformer(width=16, init_std=0.5, position_encoding="none", activation="silu"),
    "lstm": LSTMLanguageModel(layers=2, width=16),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def prompts(rows=6, time=5):
    return np.random.default_rng(0).integers(TASK.interface().vocabulary, size=(rows, time))


@every_model
def test_later_tokens_do_not_reach_earlier_logits(model):
    network, tokens = model.create(TASK), torch.from_numpy(prompts())
    changed = tokens.clone()
    changed[:, 3] = (changed[:, 3] + 1) % 10
    assert torch.equal(network(tokens)[:, :3], network(changed)[:, :3])
    assert not torch.allclose(network(tokens)[:, 4], network(changed)[:, 4])


@every_model
@torch.no_grad()
def test_reading_in_pieces_equals_reading_at_once(model):
    network, tokens = model.create(TASK), torch.from_numpy(prompts(time=8))
    cache, pieces = Cache(capacity=8), []
    for piece in tokens.split([3, 1, 4], dim=1):
        pieces.append(network.features(piece, cache))
        cache.length += piece.shape[1]
    torch.testing.assert_close(torch.cat(pieces, 1), network.features(tokens), atol=1e-4, rtol=0)


@every_model
def test_cached_greedy_decoding_equals_recomputing(model):
    network, tokens = model.create(TASK), torch.from_numpy(prompts())
    for _ in range(10):
        tokens = torch.cat([tokens, network(tokens)[:, -1:].argmax(-1)], 1)
    assert network.generate(prompts(), 10).tolist() == tokens[:, 5:].tolist()


@every_model
def test_every_site_can_be_read_and_patched(model):
    network, tokens = model.create(TASK), torch.from_numpy(prompts())
    with network.recording(*model.sites()) as recorded:
        plain = network(tokens)
    assert list(recorded) == list(model.sites())
    torch.testing.assert_close(network.unembed(recorded[model.sites()[-1]]), plain)
    for site in model.sites():
        with network.editing({site: torch.zeros_like}):
            assert not torch.allclose(network(tokens), plain), site


@pytest.mark.parametrize("options", [{}, {"layers": 1, "mlp_width": 0}, {"bias": True, "tied": False}])
def test_skipping_unscored_places_changes_no_loss_or_gradient(options):
    task = Compositions(format="direct")
    network, batch = Transformer(**options).create(task).double(), task.sample(5, np.random.default_rng(0))

    def loss_and_gradients():
        loss = task.loss(network, batch)["loss"]
        return [loss, *torch.autograd.grad(loss, list(network.parameters()))]

    skipping = loss_and_gradients()
    with network.recording("block0") as recorded:
        torch.testing.assert_close(loss_and_gradients(), skipping, rtol=0, atol=1e-12)
    assert recorded["block0"].shape[:2] == batch["mask"].shape


def test_recording_the_pattern_changes_nothing():
    network, tokens = MODELS["transformer"].create(TASK), torch.from_numpy(prompts())
    with network.recording("block0.pattern", "block1.pattern") as recorded:
        watched = network(tokens)
    torch.testing.assert_close(watched, network(tokens), atol=1e-4, rtol=0)
    torch.testing.assert_close(recorded["block1.pattern"].tril().sum(-1), torch.ones(6, 2, 5))


def test_samples_follow_the_tempered_softmax():
    network, prompt = MODELS["transformer"].create(TASK), prompts(rows=1)
    drawn = network.generate(prompt.repeat(8000, 0), 1, temperature=2.0, rng=np.random.default_rng(0))
    expected = (network.next_logits(prompt)[0] / 2).softmax(0).detach().numpy()
    np.testing.assert_allclose(np.bincount(drawn[:, 0], minlength=len(expected)) / 8000, expected, atol=0.015)


def test_samples_do_not_depend_on_the_size_of_a_pass():
    network = MODELS["transformer"].create(TASK)
    whole = network.generate(prompts(), 6, temperature=1.0, rng=np.random.default_rng(1))
    network.rows_at_once = 4
    assert np.array_equal(
        network.generate(prompts(), 6, temperature=1.0, rng=np.random.default_rng(1)), whole
    )


def test_a_row_repeats_its_stop_token_and_never_writes_a_banned_one():
    network, banned = MODELS["transformer"].create(TASK), tuple(range(4, 38))
    written = network.generate(
        prompts(200), 8, temperature=9.0, rng=np.random.default_rng(0), stop=2, banned=banned
    )
    assert set(written.ravel()) == {0, 1, 2, 3}
    assert np.array_equal(written == 2, np.maximum.accumulate(written == 2, axis=1))


def test_the_verbatim_test_agrees_with_decoding():
    network = MODELS["transformer"].create(TASK)
    rows = np.concatenate([prompts(), network.generate(prompts(), 6, banned=(3,))], 1)
    rows[0, 5] += 1
    rows[1, 8] += 1
    rows[2, -1] += 1
    assert network.is_verbatim(rows, 5, banned=(3,)).tolist() == [False] * 3 + [True] * 3
    assert network.is_verbatim(rows[:1], 5, banned=(3,)).tolist() == [False]


def test_initial_scales():
    network = Transformer(width=128, init_std=0.02, embedding_std=1.0, tied=False).create(TASK)
    block = network.blocks[0]
    measured = [
        layer.weight.std().item() for layer in (network.embedding, network.readout, block.qkv, block.mlp_out)
    ]
    np.testing.assert_allclose(measured, [1, 0.02, 0.02, 0.01], rtol=0.05)


def test_bad_sizes_are_refused():
    with pytest.raises(Invalid, match="context of 47 tokens, but the model's is 32"):
        Transformer(context=32).check(Compositions())
    with pytest.raises(Invalid, match="width of 64 cannot be shared among 5 heads"):
        Transformer(heads=5)
    with pytest.raises(Invalid, match="30 tokens do not fit the model's context of 29"):
        Transformer().create(TASK).generate(prompts(), 26)


def test_the_rotary_form_equals_llama():
    options = Transformer(
        width=16,
        mlp_width=24,
        init_std=0.4,
        tied=False,
        norm="rms",
        activation="swiglu",
        position_encoding="rotary",
    )
    ours, tokens = options.create(TASK), torch.from_numpy(prompts(time=12))
    for weight in ours.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    config = transformers.LlamaConfig(
        vocab_size=TASK.interface().vocabulary,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        rms_norm_eps=1e-5,
    )
    weights = {"model.embed_tokens": ours.embedding.weight, "model.norm": ours.final_norm.weight}
    weights["lm_head"] = ours.readout.weight
    for layer, block in enumerate(ours.blocks):
        parts = {
            "input_layernorm": block.attention_norm.weight,
            **dict(zip((f"self_attn.{each}_proj" for each in "qkv"), block.qkv.weight.chunk(3), strict=True)),
            "self_attn.o_proj": block.attention_out.weight,
            "post_attention_layernorm": block.mlp_norm.weight,
            **dict(zip(("mlp.gate_proj", "mlp.up_proj"), block.mlp_in.weight.chunk(2), strict=True)),
            "mlp.down_proj": block.mlp_out.weight,
        }
        weights |= {f"model.layers.{layer}.{name}": each for name, each in parts.items()}
    theirs = transformers.LlamaForCausalLM(config).eval()
    theirs.load_state_dict({f"{name}.weight": each for name, each in weights.items()})
    torch.testing.assert_close(ours(tokens), theirs(tokens).logits, atol=1e-4, rtol=0)


def test_sinusoids_follow_the_formula():
    network, tokens = MODELS["sinusoidal"].create(TASK), torch.from_numpy(prompts())
    added = (network.activation(tokens, "embedding") - network.embedding(tokens))[0].detach()
    angle = 3 / 10_000 ** (4 / 16)
    np.testing.assert_allclose(added[3, 4:6], [np.sin(angle), np.cos(angle)], atol=1e-6)


def test_one_block_with_no_positions_cannot_tell_order():
    tokens = torch.tensor([[1, 2, 3, 4], [3, 1, 2, 4]])
    for encoding in ("none", "learned", "rotary", "sinusoidal"):
        logits = Transformer(layers=1, init_std=0.3, position_encoding=encoding).create(TASK)(tokens)[:, -1]
        assert torch.allclose(*logits, atol=1e-4) == (encoding == "none")


def test_only_learned_positions_limit_the_length():
    assert MODELS["rotary"].create(TASK).generate(prompts(), 40).shape == (6, 40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 6, "position_encoding": "rotary"}, "each head has 3"),
        ({"positions": 3, "position_encoding": "none"}, "for a learned"),
        ({"position_base": 100}, "for a rotary"),
        ({"mlp_width": 0, "activation": "relu"}, "no MLP"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(Invalid, match=message):
        Transformer(**options)


@pytest.fixture
def published(reference):
    data = np.load(reference / "compositional-capabilities/gpt.npz")
    (vocabulary, width), layers = data["token_embedding"].shape, sum(name.endswith("_qkv") for name in data)
    options = Transformer(
        layers=layers, heads=int(data["n_head"]), width=width, mlp_width=len(data["block0_mlp_in"])
    )
    network = TransformerNetwork(options, Tokens(vocabulary, len(data["position_embedding"])))
    names = {"embedding": "token_embedding", "readout": "token_embedding", "position": "position_embedding"}
    names["final_norm"] = "final_norm"
    parts = {"attention_norm": "norm1", "mlp_norm": "norm2", "attention_out": "attn_out"}
    for layer in range(layers):
        for part in (*parts, "qkv", "mlp_in", "mlp_out"):
            names[f"blocks.{layer}.{part}"] = f"block{layer}_{parts.get(part, part)}"
    network.load_state_dict(
        {f"{ours}.weight": torch.from_numpy(data[theirs]) for ours, theirs in names.items()}
    )
    return network, data


@pytest.mark.reference
def test_logits_match_the_published_model(published):
    network, data = published
    logits = network(torch.from_numpy(data["tokens"][:, :-1]).long())
    np.testing.assert_allclose(logits.detach(), data["logits"], atol=1e-4)


@pytest.mark.reference
def test_training_matches_the_published_loop(published):
    network, data = published

    class OneBatch(LanguageTask):
        def sample(self, size, rng):
            return document_batch(data["tokens"])

    rates = data["train_lr"]
    training = Gradient(
        steps=len(rates),
        optimizer=AdamW(lr=rates.max(), betas=(0.9, 0.95), weight_decay=0.1),
        schedule=Cosine(warmup=int(rates.argmax()) + 1, floor=rates[-1] / rates.max()),
        clip=1.0,
        log_every=1,
    )
    curves = training.fit(Fitting(task=OneBatch(), model=network))
    np.testing.assert_allclose(curves["learning_rate"], rates, atol=1e-9)
    np.testing.assert_allclose(curves["loss"], data["train_loss"], atol=1e-3)
