"""Real data: the sets inside scikit-learn, and the user's own table."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from ...component import REQUIRED, Invalid, param, register
from ...tables import MISSING, Table, read_table
from .points import Chunk, PointStream, Refusal


@register("bundled_data")
class BundledData(PointStream):
    """A data set that comes with scikit-learn, centred, scaled to unit variance and shuffled.

    Digits are cut to 16 principal components. Wine's features, which have different units, are each scaled.
    """

    name: Literal["digits", "wine", "iris"] = param("digits", "The data set.")
    scrambled: bool = param(False, "Shuffle each feature on its own: a control with nothing to find.")

    def chunks(self) -> Iterator[Chunk]:
        points, labels = getattr(datasets, f"load_{self.name}")(return_X_y=True)
        if self.name == "digits":
            points = PCA(16, svd_solver="covariance_eigh").fit_transform(points)
        points, rng = scale(points, with_std=self.name == "wine"), self.structure_rng("order")
        order = rng.permutation(len(points))
        points = rng.permuted(points, axis=0) if self.scrambled else points[order]
        yield Chunk(points / points.std(), labels[order])


@register("table")
class UserTable(PointStream):
    """Your own points, one a row, in CSV, Parquet or .npy. Columns with no header are named 1, 2, ..."""

    file: Path = param(REQUIRED, "The table.")
    labels: str | None = param(None, "The column of true clusters, if any. Blank cells are not scored.")
    columns: tuple[str, ...] = param((), "The features. Default: every column but `labels`.")
    standardise: bool = param(False, "Scale each feature to mean 0 and variance 1.")
    shuffle: bool = param(False, "Take the rows in an order drawn from the seed, not in the file's.")
    header: bool | None = param(
        None, "Whether a text file begins with a row of names, where that is not plain.", absent_at=None
    )

    def pinned(self) -> Self:
        """0.1 took any first row with text or a typeset minus for a header, so such tables have other keys."""
        if self.header is None and not self.table.has_header:
            first = self.table.cells.iloc[0].str.replace(self.table.decimal, ".")
            if pd.to_numeric(first[~first.str.lower().isin(MISSING)], errors="coerce").isna().any():
                return self.changed(header=False)
        return self

    @cached_property
    def table(self) -> Table:
        return read_table(self.file, self.header)

    @cached_property
    def features(self) -> dict[str, np.ndarray]:
        names = self.columns or self.table.data_columns(without=self.labels)
        if not names:
            raise self.table.fault("there is no column of features")
        return {name: self.table.numbers(name) for name in names}

    def check(self) -> None:
        self.whole()

    def check_values(self, refuses: Refusal, problem: str) -> None:
        if self.standardise and refuses(self.whole().points).any():
            raise Invalid(f"once standardised, a value {problem}", "likelihood")
        for name, values in self.features.items():
            self.table.refuse(refuses(values), name, problem)

    def chunks(self) -> Iterator[Chunk]:
        labels = np.full(len(self.table.cells), -1)
        if self.labels is not None:
            known = ~self.table.blanks(self.labels)
            labels[known] = pd.factorize(self.table.cells[self.labels][known])[0]
        points = np.column_stack(list(self.features.values()))
        order = self.structure_rng("order").permutation(len(points)) if self.shuffle else slice(None)
        yield Chunk((scale(points) if self.standardise else points)[order], labels[order])
