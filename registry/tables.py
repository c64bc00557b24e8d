"""The one reader of users' tables. Rows keep their numbers in the file, so that a message can point."""

import csv
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from unicodedata import normalize

import attrs
import numpy as np
import pandas as pd

from ..errors import suggest
from .component import Invalid

MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none")
UNNAMED = ("", "Unnamed: 0")  # The second is what pandas calls the first when it reads it back.
SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pqt")  # Of the files that can only be tables.


@attrs.frozen
class Table:
    file: Path
    cells: pd.DataFrame  # Indexed by row number, from 1, as a spreadsheet shows it.
    decimal: str = "."
    index: tuple[str, ...] = ()  # The columns that pandas saved as its index.
    has_header: bool = True
    body_parts: tuple[str, ...] = ()  # If DeepLabCut wrote it. Each has the columns PART_x, PART_y and so on.

    def fault(self, problem: str, row: int | None = None, column: str | None = None) -> Invalid:
        place = filter(None, [self.file.name, row and f"row {row}", column and f"column '{column}'"])
        return Invalid(f"{', '.join(map(str, place))}: {problem}", "file")

    def data_columns(self, without: str | None = None) -> list[str]:
        names = [name for name in self.cells if name != without and name not in self.index]
        if any(name in UNNAMED for name in names):
            raise self.fault("a column has no name; remove any title, and any column that numbers the rows")
        return names

    def refuse(self, wrong: np.ndarray, column: str, problem: str) -> None:
        """Raise at the first row where `wrong` is true."""
        if wrong.any():
            row = self.cells.index[wrong.argmax()]
            raise self.fault(f"'{self.cells.at[row, column]}' {problem}", row, column)

    def require(self, columns: Sequence[str]) -> None:
        if absent := [f"'{name}'" for name in columns if name not in self.cells]:
            hint = suggest(absent[0].strip("'"), self.cells.columns)
            raise self.fault(f"there is no column {' or '.join(absent)}. {hint}")

    def blanks(self, column: str) -> np.ndarray:
        self.require([column])
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.isna().to_numpy()
        return (cells.isna() | cells.astype(str).str.lower().isin(MISSING)).to_numpy()

    def numbers(self, column: str, *, may_be_blank: bool = False) -> np.ndarray:
        """A column as finite floats, with NaN for blanks if they are allowed."""
        blank, cells = self.blanks(column), self.cells[column]
        if not may_be_blank:
            self.refuse(blank, column, "is a missing value; fill it in or remove the row")
        values = self.parsed(cells)
        self.refuse(~np.isfinite(values) & ~blank, column, "is not a finite number")
        return values

    def parsed(self, cells: pd.Series) -> np.ndarray:
        """As floats, with NaN for whatever is not a number."""
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(str).str.replace(self.decimal, ".").str.replace("\N{MINUS SIGN}", "-")
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)


def read_table(file: Path, header: bool | None = None, *, keep_gaps: bool = False) -> Table:
    """Read Parquet, a two-dimensional .npy array, or UTF-8 text with commas, semicolons, tabs or spaces.

    `header` says whether text begins with a row of names. With `keep_gaps` empty cells hold their places
    even where they fill a row, as in a time series or a map.
    """
    read = {".parquet": _read_parquet, ".pqt": _read_parquet, ".npy": _read_array}.get(file.suffix.lower())
    try:
        table = read(file) if read else _read_text(file, header, keep_gaps)
    except Invalid:
        raise
    except UnicodeDecodeError:
        raise Invalid(f"{file.name} is not UTF-8 text; save it as 'CSV UTF-8'", "file") from None
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise Invalid(f"{file.name} cannot be read as a table: {error}", "file") from None
    names = table.cells.columns
    if table.cells.empty:
        raise table.fault("there are no rows of data")
    if list(names).count("") > 1:
        raise table.fault(
            "several columns have no name; the first row must be the header, with no title above"
        )
    if names.has_duplicates:
        raise table.fault(f"two columns are named '{names[names.duplicated()][0]}'")
    return attrs.evolve(table, index=table.index + _unnamed_index(table))


def _unnamed_index(table: Table) -> tuple[str, ...]:
    """By default, pandas and R begin each row with its number, under no name."""
    unnamed = [name for name in table.cells.columns[:2] if name in UNNAMED]
    if unnamed[:1] != list(table.cells.columns[:1]):
        return ()
    numbers = {name: table.parsed(table.cells[name]) for name in unnamed}
    return tuple(
        name for name, each in numbers.items() if (each == each.round()).all() and len({*each}) == len(each)
    )


def _numbered(file: Path, cells: pd.DataFrame) -> Table:
    return Table(file, cells.set_axis(range(1, len(cells) + 1)).rename(columns=str))


def _read_parquet(file: Path) -> Table:
    cells = pd.read_parquet(file)
    index = [name for name in cells.index.names if name is not None and name not in cells]
    table = _numbered(file, cells.reset_index(index) if index else cells)
    return attrs.evolve(table, index=tuple(map(str, index)))


def _read_array(file: Path) -> Table:
    return _numbered(file, pd.DataFrame(np.load(file)).rename(columns=lambda index: index + 1))


def _read_text(file: Path, header: bool | None, keep_gaps: bool) -> Table:
    rows, delimiter = _split(normalize("NFC", file.read_text("utf-8-sig")).splitlines(keepends=True))
    width = next((len(row) for row in rows.values() if any(row)), 0)
    rows = {number: row for number, row in rows.items() if any(row) or (keep_gaps and len(row) == width > 0)}
    if not rows:
        return Table(file, pd.DataFrame())
    top, first = next(iter(rows.items()))
    for line, row in rows.items():
        if len(row) != len(first):
            sizes = f"row {line} has {len(row)} cells, but row {top} has {len(first)}"
            raise Invalid(f"{file.name}: {sizes}; remove any title or notes, and fill every row", "file")
    cells = pd.DataFrame(list(rows.values()), list(rows))
    filled = cells.loc[:, (cells != "").any()]
    # Spreadsheets separate with semicolons where the comma marks decimals.
    table = Table(file, filled, "," if delimiter == ";" else ".")
    if first[0] == "scorer" and "coords" in cells[0].iloc[2:4].tolist():
        return _from_deeplabcut(file, cells, table.decimal)
    if _begins_with_names(table) if header is None else header:
        return attrs.evolve(table, cells=filled.iloc[1:].set_axis(filled.iloc[0].tolist(), axis=1))
    numbered = (cells if keep_gaps else filled).rename(columns=lambda index: str(index + 1))
    return attrs.evolve(table, cells=numbered, has_header=False)


def _from_deeplabcut(file: Path, cells: pd.DataFrame, decimal: str) -> Table:
    """Its header rows are the scorer, any individuals, the body parts, and x, y or likelihood."""
    depth = cells[0].tolist().index("coords") + 1
    names = ["_".join(cells[column].iloc[1:depth]) for column in cells.columns[1:]]
    parts = tuple(name.removesuffix("_x") for name in names if name.endswith("_x"))
    body = cells.iloc[depth:].set_axis(["frame", *names], axis=1)
    return Table(file, body, decimal, index=("frame",), body_parts=parts)


def _split(lines: list[str]) -> tuple[dict[int, list[str]], str]:
    """The cells of each row by its number, and what separates them."""
    written = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    first = next(iter(written.values()), "")
    tried = product([first.rstrip(), first], "\t;,")  # A tab at the end of a line may be only white space.
    delimiter = next(
        (mark for line, mark in tried if len(next(csv.reader([line], delimiter=mark), ())) > 1), None
    )
    reader = csv.reader(lines, delimiter=delimiter or ",", skipinitialspace=True, strict=True)
    if delimiter in (None, "\t"):
        # Runs of white space count as one if that fills every row. NumPy writes a header after "# ".
        words = {number: line.removeprefix("# ").split() for number, line in written.items()}
        widths = set(map(len, words.values()))
        is_ragged = len({line.count("\t") for line in written.values()}) > 1
        if len(widths) == 1 and widths != {1} and (delimiter is None or is_ragged):
            return {number: [word.strip('"') for word in row] for number, row in words.items()}, " "
    rows = {number: [cell.strip() for cell in row] for number, row in enumerate(reader, 1)}
    return rows, delimiter or ","


def _begins_with_names(table: Table) -> bool:
    """Whether the first row is a header. Where it could be either, the user must say."""
    if table.cells.empty:
        return False
    first, body = table.cells.iloc[0], table.cells.iloc[1:]
    values = np.column_stack([table.parsed(column) for _, column in table.cells.items()])
    is_text = np.isnan(values[0]) & ~first.str.lower().isin(MISSING).to_numpy()
    numbers = values[0][~np.isnan(values[0])]
    if not len(numbers):
        return bool(is_text.any())
    counts_up = (numbers % 1 == 0).all() and (np.diff(numbers) == 1).all()
    if is_text.any():
        text_heads_numbers = np.isfinite(values[1:, is_text]).any(0)
        if not text_heads_numbers.any() and body.eq(first).to_numpy()[:, is_text].any():
            return False  # Its text is a class that other rows have too.
        has_names = counts_up and len(numbers) > 1 and all(map(str.isidentifier, first[is_text]))
        if has_names and (numbers[0] == 0 or text_heads_numbers.all()):
            return True  # As in "0,1,label" or "id,2023,2024".
    else:
        is_from_pandas = first[first != ""].tolist() == [str(index) for index in range(len(numbers))]
        counts_above_fractions = counts_up and len(numbers) > 1 and (values[1:] % 1 > 0).any()
        if not (is_from_pandas or counts_above_fractions):
            return False
    problem = "this could be a header or data; say which with `header: true` or `false`"
    raise Invalid(str(table.fault(problem, table.cells.index[0])), "header")
