"""Reading rows of tokens from a file of arrays, a table or lines of text."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from ....errors import suggest
from ...arrays import read_as_saved
from ...component import Invalid
from ...tables import MISSING, SUFFIXES, Table, read_table
from .lexicon import numbered_lines
from .rows import BLANK

NameRow = Callable[[int], str]
DEBRIS = re.compile(
    r"#[A-Z/0]+[!?]|\[\d+[,\]]?|\d+[,\]]"
)  # A spreadsheet's error, or a part of a printed list.


class Contents(NamedTuple):
    tokens: np.ndarray  # (row, position)
    symbols: tuple[str, ...]  # Empty if the file gives the tokens' own numbers.
    labels: Mapping[str, np.ndarray]  # (row,)
    mask: np.ndarray | None  # As `tokens`.
    name_row: NameRow

    def token_of(self, mark: int | str) -> int:
        if not self.symbols and str(mark).isdecimal():
            return int(mark)
        if str(mark) not in self.symbols:
            raise Invalid(f"there is no symbol '{mark}'. {suggest(mark, self.symbols)}", "scored")
        return self.symbols.index(str(mark))


def read_tokens(
    file: Path,
    tokens: str | tuple[str, ...],
    labels: Mapping[str, str],
    mask: str | None,
    symbols: tuple[str, ...],
    header: bool | None,
) -> Contents:
    """`tokens`, `mask` and the keys of `labels` name arrays or columns. Its values are the fields that ask."""
    suffix, has_names = file.suffix.lower(), bool(tokens != "tokens" or labels or mask)
    if suffix not in SUFFIXES:
        if header is not None or not isinstance(tokens, str):
            raise Invalid(f"{file.name} is no table, so it takes no header or list of columns", "file")
        if suffix == ".npy" and has_names:
            raise Invalid(f"{file.name} holds one array with no name; save several in a .npz file", "file")
        return _from_arrays(file, tokens, labels, mask, symbols)
    if suffix == ".txt" and not (has_names or header):
        lines = numbered_lines(file, "file")
        name_row = _row_namer(file, list(lines))
        numbered = _numbered([normalize("NFC", line).split() for line in lines.values()], symbols, name_row)
        return Contents(*numbered, {}, None, name_row)
    if header is None and suffix not in (".parquet", ".pqt"):
        header = has_names or _has_header(read_table(file, False))
    return _from_table(read_table(file, header), tokens, labels, mask, symbols)


def _row_namer(file: Path, numbers: Sequence[int]) -> NameRow:
    return lambda index: f"row {numbers[index]} of {file.name}"


def _from_arrays(
    file: Path, name: str, labels: Mapping[str, str], mask_name: str | None, symbols: tuple[str, ...]
) -> Contents:
    def name_row(index: int) -> str:
        return f"row {index} (counting from 0) of {file.name}"

    tokens = _mapped(file) if file.suffix.lower() == ".npy" else read_as_saved(file, name, "tokens").values
    if tokens.ndim != 2 or not tokens.size or tokens.dtype.kind not in "biufU":
        raise Invalid(
            f"tokens must be an array (row, position), and {file.name} has {tokens.dtype} {tokens.shape}",
            "file",
        )
    found = {label: read_as_saved(file, label, field).values.squeeze() for label, field in labels.items()}
    for label, values in found.items():
        if values.shape != tokens.shape[:1]:
            raise Invalid(f"'{label}' has the shape {values.shape}, for {len(tokens)} rows", labels[label])
    mask = None if mask_name is None else read_as_saved(file, mask_name, "scored").values
    if mask is not None and (mask.shape != tokens.shape or not np.isin(mask, (0, 1)).all()):
        raise Invalid(
            f"'{mask_name}' must be true or false for each token, in the shape {tokens.shape}", "scored"
        )
    if tokens.dtype.kind == "U":
        tokens, symbols = _numbered([np.trim_zeros(row, "b") for row in tokens.tolist()], symbols, name_row)
    elif tokens.dtype.kind == "f":
        tokens = _whole(tokens, name_row)
    mask = None if mask is None else mask[:, : tokens.shape[1]].astype(bool)
    return Contents(tokens, symbols, found, mask, name_row)


def _mapped(file: Path) -> np.ndarray:
    try:
        return np.load(file, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise Invalid(f"{file} is not a .npy file of numbers or text: {error}", "file") from None


def _whole(tokens: np.ndarray, name_row: NameRow) -> np.ndarray:
    """MATLAB and pandas save tokens as floats, with NaN after a short row."""
    tokens = np.where(np.isnan(tokens), BLANK, tokens)
    if (strays := (tokens != tokens.round()) | (np.abs(tokens) >= 2**31)).any():
        row, place = np.argwhere(strays)[0]
        raise Invalid(f"{name_row(row)} has {tokens[row, place]}, which is not a token's number", "file")
    return tokens.astype(np.int32)


def _has_header(table: Table) -> bool:
    """Names are words that no other row has. Where the first row is partly so, the user must say."""
    first = table.cells.iloc[0]
    words = " ".join(first).split()
    others = set(" ".join(table.cells.iloc[1:].to_numpy().ravel()).split())
    is_name = [word not in others and word[0].isalpha() for word in words]
    if "tokens" in first.tolist() or all(is_name):
        return True
    if any(is_name) or words == [str(number) for number in range(len(words))]:  # As pandas names columns.
        problem = "this could be a header or data; say which with `header: true` or `false`"
        raise Invalid(str(table.fault(problem, table.cells.index[0])), "header")
    return False


def _from_table(
    table: Table,
    tokens: str | tuple[str, ...],
    labels: Mapping[str, str],
    scored: str | None,
    symbols: tuple[str, ...],
) -> Contents:
    columns = [tokens] if isinstance(tokens, str) else list(tokens)
    if tokens == "tokens" and tokens not in table.cells:
        columns = [name for name in table.data_columns() if name not in labels]
    table.require([*columns, *labels])
    if scored is not None and scored not in columns:
        advice = suggest(scored, ["all", "last", *columns])
        raise Invalid(f"'{scored}' is none of the columns of tokens. {advice}", "scored")
    if scored == columns[0] and len(columns) > 1:
        order = ", ".join([*columns[1:], columns[0]])
        raise Invalid(
            f"'{scored}' is the first column, so nothing would come before it; write `tokens: [{order}]`",
            "scored",
        )
    cells = [[_words(cell) for cell in table.cells[name]] for name in columns]  # (column, row, word)
    name_row = _row_namer(table.file, table.cells.index.tolist())
    numbered, symbols = _numbered([list(chain(*row)) for row in zip(*cells, strict=True)], symbols, name_row)
    mask = None
    if scored is not None:
        sizes = np.array([list(map(len, column)) for column in cells[: columns.index(scored) + 1]])
        places = np.arange(numbered.shape[1])
        mask = (places >= sizes[:-1].sum(0)[:, None]) & (places < sizes.sum(0)[:, None])
    return Contents(numbered, symbols, {name: _labels(table, name) for name in labels}, mask, name_row)


def _words(cell: object) -> list[str]:
    if isinstance(cell, np.ndarray):  # Parquet has lists.
        return [str(each) for each in cell.tolist()]
    return [] if pd.isna(cell) else str(cell).split()


def _labels(table: Table, name: str) -> np.ndarray:
    cells = table.cells[name]
    table.refuse((cells.isna() | (cells == "")).to_numpy(), name, "is a missing value")
    if np.isnan(numbers := table.parsed(cells)).any():
        return cells.to_numpy(str)
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


def _numbered(
    rows: list[list[str]], symbols: tuple[str, ...], name_row: NameRow
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Rows of words as tokens, with the symbols. If all are whole numbers, they are the tokens themselves."""
    codes, words = pd.factorize(np.array(list(chain(*rows)), object))
    values = pd.to_numeric(words, errors="coerce").astype(float)
    sizes = np.array(list(map(len, rows)))

    def refuse(is_stray: np.ndarray, problem: str) -> None:
        if (strays := is_stray[codes]).any():
            row = int(np.searchsorted(sizes.cumsum(), strays.argmax(), "right"))
            raise Invalid(f"{name_row(row)} has '{words[codes[strays.argmax()]]}', {problem}", "symbols")

    if not symbols:  # One such word would turn all numbers into symbols, and number them afresh.
        is_debris = np.array(
            [word.lower() in MISSING or bool(DEBRIS.fullmatch(word)) for word in words], bool
        )
        if (is_debris | (values % 1 == 0)).all():
            refuse(is_debris, "among whole numbers. Write numbers alone, or list all `symbols`")
    # "01" and "1" are two symbols.
    if not symbols and (values % 1 == 0).all() and not any(w[0] == "0" and w[1:2].isdigit() for w in words):
        numbers = values.astype(np.int64)
    else:
        symbols = symbols or tuple(words[np.lexsort([words.astype(str), values])])
        numbers = pd.Index(symbols).get_indexer(words)
        refuse(numbers < 0, "which is not listed")
    tokens = np.full((len(rows), max(1, sizes.max())), BLANK)
    tokens[np.arange(tokens.shape[1]) < sizes[:, None]] = numbers[codes]
    return tokens, symbols
