"""Seeded property tests of the YAML round trip, merging, sweep expansion and keys."""

import itertools
import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from modelsys.specs.document import as_block, dump, parse
from modelsys.specs.experiment import load_experiments
from modelsys.specs.merge import merge, value_at
from modelsys.specs.problems import Place
from modelsys.specs.sweep import Sweep

PLACE = Place("test", 1, Path())
TRAPS = st.sampled_from(
    ["no", "on", "1e-3", "010", "08", "1:30", "2024-01-01", "null", "~", "", "1_000", "True"]
)
SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(-1e300, 1e300) | st.text() | TRAPS
)
KEYS = st.text().filter(lambda key: key != "<<") | TRAPS
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)
LEAVES = st.integers(0, 3) | st.lists(st.integers(0, 3), max_size=2)
TREES = st.dictionaries(
    st.sampled_from("abc"), st.recursive(LEAVES, lambda inner: st.dictionaries(st.sampled_from("abc"), inner))
).map(lambda tree: as_block(tree, PLACE))
LABELS = st.lists(st.integers(1, 9), min_size=1, max_size=3, unique=True)


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {path: tree}
    return {where: leaf for key, each in tree.items() for where, leaf in leaves(each, (*path, key)).items()}


@given(DATA)
def test_yaml_round_trips_with_its_types(data):
    assert json.dumps(parse(dump([data]), PLACE)) == json.dumps([data])


def test_scalars_follow_yaml_1_2():
    assert parse("[1e-3, no, 010, 1:30, 2024-01-01, None, ~, '1', 10_000]", PLACE) == [
        *(0.001, "no", 10, "1:30", "2024-01-01", "None", None, "1", 10000)
    ]
    assert parse("{a: &x {p: 1, q: 2}, b: {<<: *x, q: 3}}", PLACE)["b"] == {"p": 1, "q": 3}


@given(TREES, TREES)
def test_merging_keeps_every_override_and_all_that_it_does_not_touch(base, override):
    before = json.dumps([base, override])
    merged = merge(base, override)
    assert leaves(override).items() <= leaves(merged).items()
    assert all(merged[key] == base[key] for key in base.keys() - override.keys())
    assert merge(merged, override) == merged
    assert json.dumps([base, override]) == before


@given(TREES, TREES)
def test_a_block_whose_type_changes_starts_afresh(base, override):
    old, new = as_block({**base, "type": "old"}, PLACE), as_block({**override, "type": "new"}, PLACE)
    assert merge(old, new) == new
    assert merge(old, override)["type"] == "old"


@given(LABELS, LABELS, st.lists(st.none() | LABELS, min_size=1, max_size=3))
def test_expansion_gives_each_combination_once_at_its_labels(seeds, widths, inner):
    cases = {
        f"c{n}": {"task.case": n, **({"sweep": {"task.gain": gains}} if gains else {})}
        for n, gains in enumerate(inner)
    }
    data = as_block({"sweep": {"seed": seeds, "kind": {"cases": cases}, "model.units": widths}}, PLACE)
    sweep, found = Sweep(data), []
    for position, run in sweep.runs(data):
        labels = {a.name: a.labels[i] for a, i in zip(sweep.axes, position, strict=True) if i is not None}
        values = run["seed"], run["model"]["units"], (run["task"]["case"], value_at(run, ["task", "gain"]))
        assert values == (labels["seed"], labels["units"], (int(labels["kind"][1:]), labels.get("gain")))
        found.append(values)
    own = [(n, gain) for n, gains in enumerate(inner) for gain in gains or [None]]
    assert sorted(found, key=str) == sorted(itertools.product(seeds, widths, own), key=str)
    assert sweep.size == len(found)


def training_key(model, lr):
    spec = {"task": {"type": "path_integration"}, "model": model, "training": {"optimizer": {"lr": lr}}}
    return load_experiments(spec)[0].submission.keys(0)["training"]


@given(
    st.permutations([("type", "rnn"), ("units", 8), ("bias", False), ("noise", 0)]),
    st.integers(1, 5),
    st.integers(1, 5),
)
def test_keys_depend_on_values_and_not_on_spelling(items, lr, other):
    is_same = training_key(dict(items), lr) == training_key({"type": "rnn", "units": 8.0}, float(other))
    assert is_same == (lr == other)
