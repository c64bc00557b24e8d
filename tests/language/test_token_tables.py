"""Finite token tasks: from files, and by rule."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat

import modelsys as ms
from modelsys.parts import ModularArithmetic, RepeatedSequences, TokenTable, Transformer, ZipfFacts
from modelsys.registry.component import Invalid
from modelsys.registry.tasks.language.token_table import After

RAGGED = np.array([[1, 2, 3, -1], [0, 4, -1, -1], [2, 2, 1, 0]])
SUMS = "1 + 2 = 3\n10 + 2 = 1 2\n2 + 2 = 4\n"


def table(folder, content, name="rows.csv", **options):
    if isinstance(content, str):
        (folder / name).write_text(content, "utf-8")
    else:
        np.savez(
            folder / (name := "rows.npz"), **(content if isinstance(content, dict) else {"tokens": content})
        )
    return TokenTable(file=folder / name, **options)


def written(task, scored_only=False):
    tokens, scored = task.rows.take(np.arange(len(task.rows.tokens)))
    kept = scored if scored_only else tokens >= 0
    name = task.rows.symbols.__getitem__ if task.rows.symbols else str
    return [" ".join(map(name, row[keep])) for row, keep in zip(tokens, kept, strict=True)]


def side(task, name):
    return {tuple(row) for row in task.rows.tokens[task.sides[name]].tolist()}


def test_every_format_gives_the_same_rows(tmp_path):
    floats = np.where(RAGGED < 0, np.nan, RAGGED)
    np.save(tmp_path / "a.npy", RAGGED.astype(np.int8))
    np.savez_compressed(tmp_path / "b.npz", tokens=RAGGED)
    savemat(tmp_path / "c.mat", {"tokens": floats})
    pd.DataFrame(floats, columns=list("wxyz")).to_csv(tmp_path / "d.csv", index=False, encoding="utf-8-sig")
    np.savetxt(tmp_path / "e.csv", RAGGED, delimiter=",")
    pd.DataFrame({"tokens": [row[row >= 0] for row in RAGGED]}).to_parquet(tmp_path / "f.parquet")
    (tmp_path / "g.txt").write_bytes(b"1 2 3\r\n\r\n0  4\r\n2 2 1 0\r\n")
    (tmp_path / "h.csv").write_text("tokens\n1 2 3\n0 4\n2 2 1 0\n")
    (tmp_path / "i.csv").write_text("a,b\t\n1,2 3\t\n0,4\t\n2,2 1 0\t\n")
    for file in tmp_path.iterdir():
        task = TokenTable(file=file)
        assert written(task) == ["1 2 3", "0 4", "2 2 1 0"], file.name
        assert task.interface() == ms.Tokens(5, 3)


def test_symbols_are_numbered_with_numbers_first(tmp_path):
    task = table(tmp_path, SUMS, "rows.txt")
    assert task.interface().symbols == ("1", "2", "3", "4", "10", "+", "=")
    assert written(task) == SUMS.splitlines()
    assert written(table(tmp_path, "a,b,a\nb,a,b\n")) == ["a b a", "b a b"]
    assert written(table(tmp_path, "01 1\n1 01\n", "zeros.txt")) == ["01 1", "1 01"]


@pytest.mark.parametrize(
    ("scored", "expected"),
    [
        ("last", ["3", "2", "4"]),
        ("all", ["+ 2 = 3", "+ 2 = 1 2", "+ 2 = 4"]),
        ((1, -2), ["+ =", "+ 1", "+ ="]),
        (After(after="="), ["3", "1 2", "4"]),
        ("answer", ["3", "1 2", "4"]),
    ],
)
def test_what_is_scored(tmp_path, scored, expected):
    task = table(tmp_path, "question,answer\n" + SUMS.replace("= ", "=,"), scored=scored)
    assert written(task, scored_only=True) == expected


def test_an_array_can_say_what_is_scored(tmp_path):
    task = table(tmp_path, {"tokens": RAGGED, "counts": RAGGED % 2 == 0}, scored="counts")
    assert written(task, scored_only=True) == ["2", "4", "2 0"]


def test_equal_rows_stay_together_and_the_held_out_ones_are_fixed(tmp_path):
    task = table(tmp_path, np.random.default_rng(0).integers(5, size=(2000, 3)), held_out=0.4)
    train, test = side(task, "train"), side(task, "test")
    assert (len(train), len(test), train & test) == (75, 50, set())
    small, large = (task.changed(train_size=size, seed=size) for size in (10, 30))
    assert side(small, "test") == test and side(small, "train") < side(large, "train")
    assert small.rows is large.rows
    assert {tuple(row) for row in small.sample(200, np.random.default_rng(0))["tokens"].tolist()} == side(
        small, "train"
    )
    assert side(task.changed(split_seed=1), "test") != test


def test_the_held_out_sums_form_no_pattern():
    task = ModularArithmetic(modulus=60, held_out=0.5)
    is_test = np.isin(np.arange(3600), task.sides["test"]).reshape(60, 60)
    power = np.abs(np.fft.fft2(2 * is_test - 1)) ** 2 / 3600  # Exponential with a mean of 1, if it is random.
    assert power.max() < 14


def test_columns_give_the_split_and_conditions(tmp_path):
    text = "tokens,part,kind,n\na b,train,x,1\nb a,Test,y,2\nb b c,test,x,3\n"
    task = table(tmp_path, text, split="part", conditions=("kind", "n"), scored="last")
    assert sorted(task.sides["test"]) == [1, 2]
    seen = task.observe(Transformer(width=8).create(task), "block0", 9, np.random.default_rng(0))
    assert {name: each.tolist() for name, each in seen.conditions.items()} == {
        "kind": ["y", "x"],
        "n": [2, 3],
    }


def test_a_rewritten_file_is_read_again(tmp_path):
    assert len(table(tmp_path, RAGGED).rows.tokens) == 3
    assert len(table(tmp_path, RAGGED[:2]).rows.tokens) == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (RAGGED, {"vocabulary": 4}, r"row 1 \(counting from 0\).*token 4.*0 to 3"),
        (np.array([[1, 2], [1, -100]]), {}, "row 1 .*token -100"),
        (np.array([[1, 2, 3], [1, -1, 2]]), {}, "row 1 .*gap"),
        (np.array([[1, 2], [1, 2.5]]), {}, "row 1 .*2.5"),
        (RAGGED, {"scored": (2,)}, "row 1 .*nothing to score"),
        (RAGGED, {"scored": (4,)}, "position 4"),
        (RAGGED, {"train_size": 3}, "only 2 rows"),
        (RAGGED, {"held_out": 0.01}, "too few"),
        (RAGGED[0], {}, r"array \(row, position\)"),
        ("tokens\na b\nb\n", {"scored": "last"}, "row 3 of rows.csv has nothing to score"),
        ("tokens\na b\nb c\n", {"symbols": ("a", "b")}, "row 3 of rows.csv has 'c'"),
        ("tokens\na b\nb c\n", {"scored": After(after="=")}, "no symbol '='"),
        ("tokens\na b\nb c\n", {"scored": "lats"}, "Did you mean 'last'"),
        ("tokens\n10 2\n3 n/a\n", {}, "row 3 .*'n/a', among whole numbers"),
        ('tokens\n"[1, 2]"\n"[2, 1]"\n', {}, "row 2 .*among whole numbers"),
        ("tokens\n1 2\n3 20240101999\n", {}, "row 3 .*token 20240101999"),
        ("answer,question\na b,c\nb a,d\n", {"scored": "answer"}, r"tokens: \[question, answer\]"),
        ("x,b\na,b\nb,a\n", {}, "header or data"),
        ("tokens,s\na b,train\nb a,dev\n", {"split": "s"}, "row 3 .*'dev'"),
        ("tokens,s\na b,train\nb a,test\na b,test\n", {"split": "s"}, "row 4 .*equals row 2"),
    ],
)
def test_faults_are_refused(tmp_path, content, options, message):
    with pytest.raises(Invalid, match=message):
        Transformer().check(table(tmp_path, content, **options))


def test_other_symbols_are_not_mistaken_for_those_of_training(lab):
    table(lab.folder, "a b\nb c\nc a\n", "first.txt")
    table(lab.folder, "c c\nc b\nb b\n", "second.txt")
    spec = {
        "task": {"type": "token_table", "file": "first.txt"},
        "model": {"type": "transformer", "width": 8},
        "training": {"steps": 1},
        "analyses": {"other": {"type": "performance", "task": {"file": "second.txt"}}},
    }
    with pytest.raises(ms.ModelsysError, match="same `symbols`"):
        ms.run(spec, executor="local", progress=False)
    assert not ms.run(spec, set={"task.symbols": list("abc")}, executor="local", progress=False).failures


def test_a_second_file_cannot_hold_out_a_row_that_was_trained_on(tmp_path):
    trained = table(tmp_path, "tokens,s\n1 2,train\n2 1 0,train\n2 2,test\n", split="s")
    table(tmp_path, "tokens,s\n2 2,test\n1 2,train\n", "fair.csv", split="s").check_unseen(trained)
    with pytest.raises(Invalid, match=r"trained on 1 of the rows.*row 3 of leak"):
        table(tmp_path, "tokens,s\n2 2,test\n1 2,test\n", "leak.csv", split="s").check_unseen(trained)


def test_heads_with_no_score_are_not_silenced_in_vain(lab):
    table(lab.folder, "a b c\nb c a\nc a b\n", "rows.txt")  # No token repeats.
    spec = {
        "task": {"type": "token_table", "file": "rows.txt"},
        "model": {"type": "transformer", "width": 8},
        "training": {"steps": 1},
        "analyses": {
            "heads": {"type": "head_scores", "pick": {"highest": 1}},
            "without": {
                "type": "performance",
                "under": [{"type": "silence", "units": {"of": "heads.picked"}}],
            },
        },
    }
    (failure,) = ms.run(spec, executor="local", progress=False).failures
    assert "can choose nothing" in str(failure)


@torch.no_grad()
def test_metrics_equal_a_loop_over_rows(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.where(np.arange(5) < rng.integers(2, 6, (60, 1)), rng.integers(3, size=(60, 5)), -1)
    task = table(tmp_path, rows, held_out=0.5, train_size=20)
    network = Transformer(width=8, init_std=0.5).create(task)
    network.rows_at_once = 7
    found = task.evaluate(network, rng)
    for name, indices in task.sides.items():
        records = []
        for index in indices:
            row = torch.from_numpy(rows[index][rows[index] >= 0])
            for position in range(1, len(row)):
                log_p = network(row[None, :position])[0, -1].log_softmax(0)
                records.append(
                    (index, position, -log_p[row[position]].item(), bool(log_p.argmax() == row[position]))
                )
        tokens = pd.DataFrame(records, columns=["row", "position", "loss", "accuracy"])
        for measure in ("loss", "accuracy"):
            assert found[f"{name}_{measure}"] == pytest.approx(tokens[measure].mean(), 1e-5)
            by_position = tokens.groupby("position")[measure].mean()[found["position"]]
            np.testing.assert_allclose(found[f"{name}_{measure}_by_position"], by_position, 1e-5)
        assert found[f"{name}_row_accuracy"] == tokens.groupby("row")["accuracy"].all().mean()


def test_with_nothing_held_out_test_metrics_are_undefined():
    task = ModularArithmetic(modulus=5, held_out=0)
    found = task.evaluate(Transformer(width=8).create(task), np.random.default_rng(0))
    assert np.isnan([found["test_loss"], found["test_row_accuracy"]]).all() and found["train_loss"] > 0
    with pytest.raises(Invalid, match="no row is held out"):
        task.check_held_out()


@pytest.mark.parametrize(
    ("operation", "rule"),
    [
        ("add", lambda a, b: a + b),
        ("subtract", lambda a, b: a - b),
        ("multiply", lambda a, b: a * b),
        ("divide", lambda a, b: a * pow(b, -1, 7)),
        ("add_squares", lambda a, b: a * a + b * b),
    ],
)
def test_modular_arithmetic(operation, rule):
    rows = sorted(ModularArithmetic(modulus=7, operation=operation).rows.tokens.tolist())
    assert rows == [[a, b, 7, rule(a, b) % 7] for a in range(7) for b in range(operation == "divide", 7)]


def test_repeats_are_scored_exactly_where_an_earlier_copy_foretells_them():
    task = RepeatedSequences(vocabulary=9, length=10, distances=(3, 7), size=50)
    assert set(task.rows.conditions["distance"]) == {3, 4, 5, 6, 7}
    for row, scored in zip(*(each.tolist() for each in task.rows.take(np.arange(50))), strict=True):
        for place in range(1, 10):
            first = row.index(row[place - 1])
            assert scored[place] == (first < place - 1)
            assert not scored[place] or row[place] == row[first + 1]


def test_facts_have_one_answer_each_and_follow_zipfs_law():
    rows = ZipfFacts(vocabulary=4, key_length=2, skew=1.0, size=20_000).rows
    assert len(np.unique(rows.tokens[:, 2:], axis=0)) == len(np.unique(rows.tokens[:, 2:4], axis=0)) == 16
    counts = np.bincount(rows.conditions["rank"])[1:]
    np.testing.assert_allclose(counts[0] / counts, np.arange(1, 17), rtol=0.15)
