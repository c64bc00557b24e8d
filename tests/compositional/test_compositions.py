import attrs
import numpy as np
import pytest

from modelsys.analyses.base import Run
from modelsys.analyses.compositional.displacement import DisplacementGrid
from modelsys.analyses.general.decoding import LinearDecoding
from modelsys.analyses.language.attention import AttentionMaps
from modelsys.analyses.language.unembedding import UnembeddingProbe
from modelsys.registry.component import Invalid
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.compositional.functions import Functions
from modelsys.registry.tasks.compositional.task import Compositions
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import AdamW


def rng():
    return np.random.default_rng(0)


@attrs.define
class Oracle:
    """Completes a prompt correctly if its functions stand in order, and otherwise writes separators."""

    task: Compositions

    def generate(self, prompts, steps):
        task = self.task
        compositions = prompts[:, 1 : task.slots + 1] - task.symbols
        documents = task.table.documents(
            compositions, prompts[:, task.slots + 2 : -1], task.format == "direct"
        )
        in_order = (compositions // (task.functions + 1) == np.arange(task.slots)).all(1)
        return np.where(in_order[:, None], documents[:, -steps:], task.table.vocabulary - 3)


def test_a_document_worked_by_hand():
    swap_then_add = Functions(np.array([[0, 1, 2], [1, 2, 0]]), np.array([[1, 0], [0, 1]]))
    arguments = np.array([[0, 1]]), np.array([[0, 2]])
    assert swap_then_add.documents(*arguments, direct=False).tolist() == [
        [7, 3, 4, 5, 0, 2, 5, 2, 0, 5, 0, 1]
    ]
    assert swap_then_add.documents(*arguments, direct=True).tolist() == [[7, 3, 4, 5, 0, 2, 5, 0, 1]]


def test_a_slots_functions_all_differ_even_when_few_exist():
    table = Compositions(length=3, slots=2, functions=5, in_order=5, permute_first=True).table
    assert len(np.unique(table.position_maps[:6], axis=0)) == 6
    assert (table.symbol_maps[:6] == np.arange(10)).all()


def test_options_for_functions_and_inputs():
    task = Compositions(shared=True, repeat_symbols=False)
    assert np.array_equal(task.table.symbol_maps[:5], task.table.symbol_maps[20:])
    inputs = task.sample(50, rng())["tokens"][:, 7:13]
    assert all(len(set(row)) == 6 for row in inputs.tolist())


@pytest.mark.parametrize(("identities", "displaced"), [(0, 0), (0, 5), (2, 3), (3, 1), (5, 0)])
def test_drawn_compositions_have_exactly_the_counts_asked_for(identities, displaced):
    slot, index = np.divmod(Compositions().draw(300, rng(), identities, displaced), 5)
    assert ((index == 0).sum(1) == identities).all()
    assert ((slot != np.arange(5)).sum(1) == displaced).all()
    assert (slot == np.arange(5))[index == 0].all()


def test_training_sets_add_up_without_overlap():
    slot, index = np.divmod(
        Compositions(base=True, in_order=30, identities=2, out_of_order=40).training_set, 5
    )
    assert len(np.unique(slot * 5 + index, axis=0)) == 21 + 30 + 40
    assert np.bincount((index == 0).sum(1)).tolist() == [40, 0, 30, 0, 20, 1]
    assert set(index[51:].ravel()) == {1, 2, 3, 4}


def test_held_out_compositions_are_all_the_others():
    task = Compositions(slots=2, in_order=20)
    held_out = np.unique(task.held_out(200, rng()), axis=0)
    assert len(held_out) == 5
    assert not task.is_trained_on(held_out).any()


def test_with_nothing_held_out_that_accuracy_is_nan():
    task = Compositions(slots=2, in_order=25)
    metrics = task.evaluate(Oracle(task), rng())
    assert (metrics["training_accuracy"], metrics["coverage"]) == (1, 1)
    assert np.isnan(metrics["held_out_accuracy"])


@pytest.mark.parametrize("format", ["step_by_step", "direct"])
def test_the_loss_counts_the_completion(format):
    task = Compositions(format=format)
    batch = task.sample(4, rng())
    assert batch["mask"].shape[1] == task.interface().context
    assert batch["mask"].sum(1).tolist() == [6 if format == "direct" else 34] * 4
    assert attrs.evolve(task, loss_on="all").sample(4, rng())["mask"].all()


def test_latents_explain_each_output():
    task = Compositions(permute_first=True)
    batch = task.test_sample(20, rng())
    function, given = (batch[name][batch["mask"]].numpy() for name in ("function", "input"))
    assert np.array_equal(task.table.symbol_maps[function, given], batch["tokens"][:, 1:][batch["mask"]])
    roles, tokens = task.role_masks(batch), batch["tokens"][:, None, :-1]
    assert np.array_equal((tokens * roles["current_function"]).sum(2)[batch["mask"]] - 10, function)
    assert np.array_equal((tokens * roles["source_symbol"]).sum(2)[batch["mask"]], given)


def test_the_grid_of_a_solver_that_needs_order():
    task = Compositions(slots=3, in_order=1, identities=0)
    nan = np.nan
    expected = [[1, 0, 0, 0], [1, 0, 0, nan], [1, 0, nan, nan], [1, nan, nan, nan]]
    np.testing.assert_array_equal(
        DisplacementGrid()(Run(task=task, model=Oracle(task)))["accuracy"], expected
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"in_order": 3126}, "in_order asks for 3126, but only 3125 exist"),
        ({"in_order": 3105, "base": True}, "only 3104 exist"),
        ({"in_order": 21, "identities": 4}, "only 20 exist"),
        ({"slots": 2, "in_order": 1, "out_of_order": 17}, "out_of_order asks for 17, but only 16 exist"),
        ({"length": 2, "permute_first": True}, "functions asks for 4, but only 1 exist"),
        ({"in_order": 0}, "training set is empty"),
        ({"identities": 6}, "5 slots cannot hold 6 identities"),
        ({"length": 11, "repeat_symbols": False}, "10 symbols cannot fill 11 places"),
    ],
)
def test_impossible_tasks_are_refused(settings, message):
    with pytest.raises(Invalid, match=message):
        Compositions(**settings)


def test_a_small_transformer_composes_and_its_mlp_computes():
    task = Compositions(symbols=6, length=1, slots=3, functions=3, in_order=30)
    model = Transformer(layers=1, width=48, init_std=0.1)
    network, _ = Gradient(steps=400, batch_size=32, optimizer=AdamW(lr=3e-3), clip=1.0).train(task, model)
    run = Run(task=task, model=network, architecture=model)
    assert task.evaluate(network, rng())["held_out_accuracy"] > 0.95
    early = UnembeddingProbe()(run)["accuracy"]
    assert early.sel(site="block0.attended") < 0.5 < 0.95 < early.sel(site="block0")
    function = LinearDecoding(sites=model.stream_sites())(run)["score"].sel(latent="function")
    assert function.sel(site="embedding") < 0.5 < 0.95 < function.sel(site="block0.attended")
    strongest = AttentionMaps()(run)["strongest"]
    assert strongest.sel(role="current_function") > 2 * strongest.sel(role="other_functions")


def test_uniform_attention_has_the_masses_that_counting_gives():
    task, model = Compositions(length=1, slots=3, format="direct"), Transformer(layers=1)
    network = model.create(task)
    network.blocks[0].qkv.weight.data.zero_()
    maps = AttentionMaps(documents=4)(Run(task=task, model=network, architecture=model))
    np.testing.assert_allclose(maps["strongest"], [1 / 7, 2 / 7, 1 / 7], rtol=1e-5)


@pytest.fixture
def published(reference):
    return np.load(reference / "compositional-capabilities/documents.npz")


def table_of(published, name, length):
    if not name.startswith("perm"):
        symbol_maps = np.concatenate(published["bijections"])
        return Functions(symbol_maps, np.tile(np.arange(length), (len(symbol_maps), 1)))
    positions, bijections = published["perm_positions"], published["perm_bijections"]
    still_symbols = np.tile(np.arange(bijections.shape[1]), (len(positions), 1))
    still_positions = np.tile(np.arange(length), (len(bijections), 1))
    return Functions(
        np.concatenate([still_symbols, bijections]), np.concatenate([positions, still_positions])
    )


@pytest.mark.reference
@pytest.mark.parametrize("name", ["step", "direct", "outorder", "perm_step", "perm_direct"])
def test_documents_match_the_published_generator(published, name):
    documents = published[f"{name}_docs"]
    first, second = np.flatnonzero(documents[0] == documents[0, 0] - 2)[:2]
    table = table_of(published, name, second - first - 1)
    compositions = documents[:, 1:first] - table.symbol_maps.shape[1]
    rebuilt = table.documents(compositions, documents[:, first + 1 : second], direct="direct" in name)
    np.testing.assert_array_equal(rebuilt, documents)


@pytest.mark.reference
def test_composed_tables_and_the_base_set_match(published):
    slots, each, symbols = published["bijections"].shape
    compositions = published["all_compositions"] + each * np.arange(slots)
    trace = table_of(published, "step", symbols).trace(
        compositions, np.tile(np.arange(symbols), (len(compositions), 1))
    )
    np.testing.assert_array_equal(trace[:, -1], published["all_composed_tables"])
    base = Compositions(symbols=symbols, slots=slots, functions=each - 1, base=True, in_order=0).training_set
    assert sorted((base % each).tolist()) == sorted(published["base_compositions"].tolist())
