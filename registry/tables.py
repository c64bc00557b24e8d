"""The one reader of users' tables. Rows keep their numbers in the file, so that a message can point."""

import csv
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import attrs
import numpy as np
import pandas as pd

from ..errors import suggest
from .component import Invalid

MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none")


@attrs.frozen
class Table:
    file: Path
    cells: pd.DataFrame  # Indexed by row number, from 1, as a spreadsheet shows it.
    decimal: str = "."

    def fault(self, problem: str, row: int | None = None, column: str | None = None) -> Invalid:
        place = [
            self.file.name,
            *([f"row {row}"] if row else []),
            *([f"column '{column}'"] if column else []),
        ]
        return Invalid(f"{', '.join(place)}: {problem}", "file")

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
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(str).str.replace(self.decimal, ".").str.replace("\N{MINUS SIGN}", "-")
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        self.refuse(~np.isfinite(values) & ~blank, column, "is not a finite number")
        return values


def read_table(file: Path) -> Table:
    """Read Parquet, a two-dimensional .npy array, or CSV in UTF-8 with commas, semicolons or tabs."""
    try:
        read = {".parquet": _read_parquet, ".pqt": _read_parquet, ".npy": _read_array}
        table = read.get(file.suffix.lower(), _read_csv)(file)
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
    return table


def _numbered(file: Path, cells: pd.DataFrame) -> Table:
    return Table(file, cells.set_axis(range(1, len(cells) + 1)).rename(columns=str))


def _read_parquet(file: Path) -> Table:
    return _numbered(file, pd.read_parquet(file))


def _read_array(file: Path) -> Table:
    return _numbered(file, pd.DataFrame(np.load(file)).rename(columns=lambda index: index + 1))


def _read_csv(file: Path) -> Table:
    lines = normalize("NFC", file.read_text("utf-8-sig")).splitlines(keepends=True)
    first = next((line for line in lines if line.strip()), "")
    delimiter = next((mark for mark in "\t;" if len(next(csv.reader([first], delimiter=mark), ())) > 1), ",")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    stripped = ([cell.strip() for cell in row] for row in reader)
    rows = {number: row for number, row in enumerate(stripped, 1) if any(row)}
    if not rows:
        return Table(file, pd.DataFrame())
    top, header = next(iter(rows.items()))
    for line, row in rows.items():
        if len(row) != len(header):
            sizes = f"row {line} has {len(row)} cells, but row {top} has {len(header)}"
            raise Invalid(f"{file.name}: {sizes}; remove any title or notes, and fill every row", "file")
    cells = pd.DataFrame(list(rows.values()), list(rows))
    cells = cells.loc[:, (cells != "").any()]
    # Spreadsheets separate with semicolons where the comma marks decimals.
    return _with_names(Table(file, cells, "," if delimiter == ";" else "."))


def _with_names(table: Table) -> Table:
    """Take the first row as the header, unless it is all numbers: the columns are then named 1, 2, ..."""
    cells, first = table.cells, table.cells.iloc[0]
    if len(first) > 2 and first.tolist() == [str(index) for index in range(len(first))]:
        raise table.fault("this could be a header or data; give the columns names", cells.index[0])
    written = first[~first.str.lower().isin(MISSING)].str.replace(table.decimal, ".")
    if pd.to_numeric(written, errors="coerce").notna().all():
        return attrs.evolve(table, cells=cells.rename(columns=lambda index: str(index + 1)))
    return attrs.evolve(table, cells=cells.iloc[1:].set_axis(first.tolist(), axis=1))
