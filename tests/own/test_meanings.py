"""A task means the same to a network however a later stage lists it, and its test items stay unseen."""

import numpy as np
import pytest
import torch
from own.plain_torch import Sums

import modelsys as ms
from modelsys.parts import RNN, Activity, Dataset, ModCog, Neurogym
from modelsys.registry.component import schema
from modelsys.specs.experiment import load_experiments

COG = {"task": {"type": "mod_cog", "tasks": ["go", "anti"]}, "model": {"type": "rnn", "units": 4}}
TOKENS = {"type": "transformer", "width": 8, "layers": 1}


def rng(seed=0):
    return np.random.default_rng(seed)


def cued(description):
    """The rule input that is on in a task's trials of `anti`."""
    task = ModCog(**{key: tuple(description[key]) for key in ("tasks", "cues")})
    batch = task.sample(8, rng())
    return set(batch["inputs"][batch["rule"] == task.names.index("anti"), 33:].argmax(1).tolist())


@pytest.mark.parametrize("tasks", [["anti", "go"], ["anti"]])
def test_rules_are_cued_by_name_in_analyses_phases_and_later_runs(lab, tasks):
    changed = {"tasks": tasks}
    spec = COG | {"training": {"phases": [{"steps": 1, "task": changed}]}}
    training, test = load_experiments(spec | {"analyses": {"a": {"type": "performance", "task": changed}}})[
        0
    ].stages.values()
    (lab.folder / "first.yaml").write_text(
        "task: {type: mod_cog, tasks: [go, anti]}\nmodel: {type: rnn, units: 4}"
    )
    later = {"task": {"type": "mod_cog", **changed}, "model": {"from": {"spec": "first.yaml"}}}
    *_, continued = load_experiments(later)[0].stages.values()
    for description in (training.component["phases"][0]["task"], test.subjects[0].task, continued.task):
        assert cued(description) == {1}


def test_a_rule_without_an_input_is_refused_until_it_is_given_one():
    spec = COG | {"training": {"phases": [{"steps": 1}, {"steps": 1, "task": {"tasks": ["dm1", "go"]}}]}}
    with pytest.raises(ms.ModelsysError, match=r"phase 2: .* no rule input for 'dm1'.*`cues`"):
        load_experiments(spec)
    assert load_experiments(spec | {"task": COG["task"] | {"cues": ["go", "anti", "dm1"]}})


@pytest.fixture
def files(lab):
    np.savez("rows.npz", inputs=rng().normal(size=(40, 3)), targets=np.arange(40) % 2)
    np.save("tokens.npy", rng().integers(9, size=400))
    (lab.folder / "notes.txt").write_text("\n".join(f"note {n}" for n in range(20)))


@pytest.mark.parametrize(
    ("task", "leaking", "safe"),
    [
        ({"type": "dataset", "file": "rows.npz"}, {"held_out": 0.5}, {"held_out": 0.1}),
        ({"type": "dataset", "file": "rows.npz"}, {"split_seed": 1}, {"objective": "classes"}),
        ({"type": "text", "file": "notes.txt", "tokenizer": "bytes"}, {"held_out": 1}, {"held_out": 0.05}),
        (
            {"type": "token_corpus", "file": "tokens.npy", "vocabulary": 9, "length": 4},
            {"held_out": 0.5},
            {"held_out": 0.04},
        ),
        ({"type": "graph_paths"}, {"train_share": 0.1}, {"train_share": 0.3}),
        ({"type": "motif_chains"}, {"held_out_share": 0.3}, {"held_out_share": 0.1}),
        ({"type": "knowledge_rings"}, {"held_out_facts": 0.9}, {"test_contexts": 2}),
        ({"type": "compositions"}, {"in_order": 10}, {"in_order": 60}),
        ({"type": "canaries"}, {"canaries": 4}, {"filler_every": 5}),
    ],
    ids=lambda each: each.get("type", ""),
)
def test_no_stage_is_tested_on_what_was_trained_on(files, task, leaking, safe):
    spec = {"task": task, "model": {"type": "rnn"} if task["type"] == "dataset" else TOKENS}
    with pytest.raises(ms.ModelsysError, match=rf"analyses\.a\.task\.{next(iter(leaking))}.*has seen"):
        load_experiments(spec | {"analyses": {"a": {"type": "performance", "task": leaking}}})
    assert load_experiments(spec | {"analyses": {"a": {"type": "performance", "task": safe}}})


def test_nor_by_way_of_a_phase_an_earlier_run_or_a_longer_draw(files, lab):
    spec = {"task": {"type": "dataset", "file": "rows.npz"}, "model": {"type": "rnn"}}
    with pytest.raises(ms.ModelsysError, match=r"phase 1: .*split_seed: 1 has seen"):
        load_experiments(spec | {"training": {"phases": [{"steps": 1, "task": {"split_seed": 1}}]}})
    (lab.folder / "first.yaml").write_text(
        "task: {type: dataset, file: rows.npz, split_seed: 1}\nmodel: {type: rnn}"
    )
    with pytest.raises(ms.ModelsysError, match="split_seed: 1 has seen"):
        load_experiments(spec | {"model": {"from": {"spec": "first.yaml"}}})
    untrained = {
        "training": {"type": "none"},
        "analyses": {"a": {"type": "performance", "task": {"split_seed": 1}}},
    }
    assert load_experiments(spec | untrained)
    with pytest.raises(ms.Invalid, match="of the held-out trials were trained on"):
        Dataset(name=Sums, args={"count": 60}).check_unseen(Dataset(name=Sums, args={"count": 50}))


def masked(steps, **declared):
    class Held(ms.Task):
        def interface(self):
            return ms.Signals(1, 1)

        def sample(self, size, rng):
            mask = torch.zeros(5, size)
            mask[steps] = 1
            return {"x": torch.ones(5, size, 1), "mask": mask}

        def loss(self, network, batch):
            return {"loss": (network(batch["x"]).output[..., 0] * batch["mask"]).mean()}

    task, model = schema(type("Masked", (Held,), {"type_name": "masked", **declared}))(), RNN(units=2)
    Activity().check(task, model)
    return Activity(trials=3)(ms.Run(task=task, model=model.create(task), architecture=model)).sizes["time"]


def test_only_declared_padding_hides_steps():
    assert [masked(slice(3, None)), masked(slice(2), running=None), masked(slice(2), running="mask")] == [
        5,
        5,
        2,
    ]
    with pytest.raises(ms.Invalid, match='running = "mask"'):
        masked(slice(2))


@pytest.fixture
def neurogym():
    return pytest.importorskip("neurogym", reason="needs the extra `neurogym`")


def test_small_batches_meet_every_block_and_every_scheduled_task(neurogym):
    task = Neurogym(env="perceptualdecisionmaking.ibl20-v0")
    assert np.mean(
        [task.sample(4, rng(n))["ground_truth"].float().mean() for n in range(60)]
    ) == pytest.approx(0.5, abs=0.1)
    task = Neurogym(env="yang19.go-v0")
    assert {bool(task.sample(1, rng(n))["inputs"][..., 1:17].any()) for n in range(12)} == {True, False}


def test_an_environment_that_counts_its_own_blocks_is_drawn_from_all_of_them(neurogym):
    class Blocks(neurogym.envs.native.gonogo.GoNogo):
        def _new_trial(self, **kwargs):
            return super()._new_trial(ground_truth=self.num_tr // 20 % 2)

    task = Neurogym(env=Blocks)
    assert np.mean(
        [task.sample(16, rng(n))["ground_truth"].float().mean() for n in range(10)]
    ) == pytest.approx(0.5, abs=0.12)


def test_a_network_that_always_goes_is_right_half_of_the_time(neurogym):
    task = Neurogym(env="GoNogo-v0", test_trials=100)
    trials = task.test_set(rng())
    target = torch.from_numpy(np.concatenate([each.targets for each in trials]))
    found = task.scores(torch.tensor([0.0, 1]).expand(len(target), 2), target, trials)["response_accuracy"]
    assert found == pytest.approx(np.mean([each.conditions["ground_truth"] for each in trials]))


def test_a_period_is_scored_only_in_trials_that_have_it_and_is_never_rounded_away(neurogym):
    batch = Neurogym(
        env="PerceptualDecisionMaking-v0", args={"dt": 200, "timing": {"fixation": 0, "decision": 200}}
    )
    assert batch.interface() == ms.Signals(3, 3)
    with pytest.raises(ms.Invalid, match="no step in the period 'fixation' or 'decision'"):
        Neurogym(env="PerceptualDecisionMaking-v0", args={"dt": 200}).interface()
    batch = Neurogym(env="PostDecisionWager-v0", scored=("pre_sure", "decision")).sample(20, rng())
    assert (((batch["targets"] != -100).sum(0) > 1) == batch["wager"]).all()
