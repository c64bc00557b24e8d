import numpy as np
import pandas as pd
import pytest

from modelsys.registry.component import Invalid
from modelsys.registry.models.clustering.likelihoods import DirichletMultinomial
from modelsys.registry.models.clustering.recursive import RecursiveCRPModel
from modelsys.registry.tasks.clustering.datasets import UserTable

CLEAN = "x,y,kind\n1.5,-2,a\n0.25,3e2,b\n4,0,a\n"
POINTS = [[1.5, -2], [0.25, 300], [4, 0]]


def table(tmp_path, content, name="points.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return UserTable(file=tmp_path / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace("\tb", "\t\tb"),
        CLEAN.replace(",", "  "),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace("x,y", "0,1"),
        "\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("a", "\u00e4", 1).replace("a", "a\u0308"),
        '"x","y","kind"\n"1.5","-2","a;\nz"\n"0.25","300","b"\n"4","0","a;\nz"',
    ],
)
def test_csv_as_it_is_really_saved(tmp_path, text):
    points, labels = table(tmp_path, text, labels="kind").whole()
    assert points.tolist() == POINTS and labels.tolist() == [0, 1, 0]


def test_a_first_row_of_data_is_kept(tmp_path):
    bare = CLEAN.removeprefix("x,y,kind\n").replace("-", "\N{MINUS SIGN}")
    found = table(tmp_path, bare, labels="3")
    assert found.whole().points.tolist() == POINTS and found.pinned().header is False
    assert table(tmp_path, "1.5,-2\n0.25,300").pinned().header is None
    assert [len(table(tmp_path, "0,1\n4,5", header=each).whole().points) for each in (True, False)] == [1, 2]


def test_a_saved_index_can_label_points_but_is_no_feature(tmp_path):
    pd.DataFrame(POINTS, pd.Index(list("aba"), name="kind"), ["x", "y"]).to_parquet(tmp_path / "points.pqt")
    assert UserTable(file=tmp_path / "points.pqt").whole().points.tolist() == POINTS
    assert UserTable(file=tmp_path / "points.pqt", labels="kind").whole().labels.tolist() == [0, 1, 0]


def test_every_format_gives_the_same_points(tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    np.savetxt(tmp_path / "bare.csv", POINTS, delimiter=",")
    pd.DataFrame(POINTS, columns=["x", "y"], index=[7, 3, 5]).to_parquet(tmp_path / "points.parquet")
    for name in ("points.npy", "bare.csv", "points.parquet"):
        points, labels = UserTable(file=tmp_path / name).whole()
        assert points.tolist() == POINTS and labels.tolist() == [-1] * 3
    assert UserTable(file=tmp_path / "points.npy", columns=("2",)).whole().points.tolist() == [
        [-2],
        [300],
        [0],
    ]


def test_shuffling_keeps_labels_with_their_points_and_blank_labels_unknown(tmp_path):
    text = "x,kind\n" + "".join(f"{x},{'ab'[x % 2] if x else ''}\n" for x in range(20))
    points, labels = table(tmp_path, text, labels="kind", shuffle=True, standardise=True).whole()
    assert (points.mean(), points.std()) == pytest.approx((0, 1)) and (np.diff(points[:, 0]) < 0).any()
    assert labels[points[:, 0].argsort()].tolist() == [-1, *[0, 1] * 9, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,NaN\n", "row 4, column 'y': 'NaN' is a missing value"),
        ("x,y\n1,\n3,4\n", "row 2, column 'y': '' is a missing value"),
        ("x,y\n1,inf\n", "row 2, column 'y': 'inf' is not a finite number"),
        (CLEAN, "row 2, column 'kind': 'a' is not a finite number"),
        ("x,y\n1,2\n3,4,5\n", "row 3 has 3 cells, but row 1 has 2"),
        ("My data\nx,y\n1,2\n", "remove any title"),
        ("My data,,\nx,y,z\n1,2,3\n", "with no title above"),
        ("x,x\n1,2\n", "two columns are named 'x'"),
        (",x\n0.5,5\n1,6\n", "a column has no name"),
        ("0,1,2\n4,5,6\n", "could be a header or data"),
        ("0,1\n4,5\n", "`header: true` or `false`"),
        ("1,2,3\n0.4,0.5,0.6\n", "could be a header or data"),
        ("?,2.5\n4,5\n", "could be a header or data"),
        ("1.5,2,oak\n4,5,ash\n", "could be a header or data"),
        ("x\ty\tz\n1\t\t3\n", "row 2, column 'y': '' is a missing value"),
        ("x;y\n1.234,5;2\n", "row 2, column 'x'"),
        ("x,y\n", "no rows of data"),
        ("", "no rows of data"),
        ('x,y\n"1,2\n', "cannot be read as a table"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(Invalid, match=message):
        table(tmp_path, content).check()


@pytest.mark.parametrize("name", ["points.npy", "points.parquet"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(Invalid, match=f"{name} cannot be read"):
        table(tmp_path, CLEAN, name).check()


def test_faults_in_arrays_and_counts_are_named_with_their_row(tmp_path):
    np.save(tmp_path / "points.npy", [[1, 2], [3, np.nan]])
    with pytest.raises(Invalid, match="row 2, column '2'"):
        UserTable(file=tmp_path / "points.npy").check()
    with pytest.raises(Invalid, match="row 2, column 'y': '-2' is not a count"):
        RecursiveCRPModel(likelihood=DirichletMultinomial()).check(table(tmp_path, CLEAN, labels="kind"))
    with pytest.raises(Invalid, match=r"no column 'knid'\. Did you mean 'kind'"):
        table(tmp_path, CLEAN, labels="knid").check()
