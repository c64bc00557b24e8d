"""A user's own finite token task, from a file."""

from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ...component import REQUIRED, Invalid, param, register, schema
from ..base import Task
from .finite import HELD_OUT, FiniteTask
from .table import Scoring, TokenRows, scoring_at
from .token_files import Contents, read_tokens

BATCH_ENTRIES = ("tokens", "mask", "present", "source", "next_token", "documents", "scored")


@schema
class After:
    """Score what follows a mark, such as an equals sign."""

    after: int | str = param(REQUIRED, "The token or symbol. Its first place in each row counts.")


@register("token_table")
class TokenTable(FiniteTask):
    """Your own rows of tokens or symbols. A model predicts each scored token from those before it.

    An array (row, position) holds whole numbers from 0, and -1 fills out a short row. In a table, white space
    and cells both separate symbols. Equal rows are held out together, and analyses see the held-out rows.
    """

    split_fields = {**FiniteTask.split_fields, "split": "equal", "tokens": "equal"}

    file: Path = param(REQUIRED, "An array (.npy, .npz, .mat or netCDF), a table, or lines of text (.txt).")
    tokens: str | tuple[str, ...] = param(
        "tokens",
        "The array, or the table's columns. A table with no column `tokens` gives all that are left.",
    )
    scored: str | tuple[int, ...] | After = param(
        "all",
        "`all`, `last`, positions (from 0, or from -1 at a row's end), `{after: mark}`, one of the token "
        "columns, or an array of booleans.",
    )
    conditions: tuple[str, ...] = param((), "Arrays or columns that give each row a number or a word.")
    split: str | None = param(None, "In place of `held_out`: an array or column of the words train and test.")
    vocabulary: int | None = param(
        None, "The number of tokens. If unset, it ends with the largest.", at_least=2
    )
    symbols: tuple[int | str, ...] = param(
        (),
        "What tokens 0, 1 and so on stand for. If unset: the file's numbers in order, then its other symbols.",
    )
    header: bool | None = param(None, "Whether a table begins with a row of names, where that is unclear.")

    def __attrs_post_init__(self) -> None:
        if self.split is not None and self.held_out != HELD_OUT:
            raise Invalid("give either `split` or `held_out`", "held_out")
        if taken := [name for name in self.conditions if name in BATCH_ENTRIES]:
            raise Invalid(f"a condition cannot be called '{taken[0]}'", "conditions")
        if len(set(map(str, self.symbols))) < len(self.symbols):
            raise Invalid("a symbol is listed twice", "symbols")
        if isinstance(self.scored, tuple) and 0 in self.scored:
            raise Invalid("position 0 cannot be scored, since no token comes before it", "scored")

    @cached_property
    def rows(self) -> TokenRows:
        found = self.file.stat()
        stamp = self.file.resolve(), found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return _rows(stamp, self.changed(**UNSHARED))

    def check_unseen(self, trained: Task) -> None:
        super().check_unseen(trained)
        if isinstance(trained, TokenTable) and not self.has_source_of(trained):
            tested = self.sides["test"]
            seen = trained.rows.fingerprints(0)[trained.sides["train"]]
            if len(leaked := tested[np.isin(self.rows.fingerprints(0)[tested], seen)]):
                raise Invalid(
                    f"the model is trained on {len(leaked)} of the rows that this holds out, such as "
                    f"{self.rows.name_row(leaked.min())}. Remove them, or give both files a `split` that agrees",
                    "file",
                )


# What differs between tasks that have the same rows.
UNSHARED: Mapping[str, Hashable] = {
    "seed": 0,
    "held_out": HELD_OUT,
    "train_size": None,
    "split_seed": 0,
    "evaluated_rows": 1,
}


@lru_cache(maxsize=4)
def _rows(_unchanged: Hashable, task: TokenTable) -> TokenRows:
    labels = dict.fromkeys(task.conditions, "conditions") | ({task.split: "split"} if task.split else {})
    mask = task.scored if isinstance(task.scored, str) and task.scored not in ("all", "last") else None
    found = read_tokens(task.file, task.tokens, labels, mask, tuple(map(str, task.symbols)), task.header)
    if task.vocabulary is not None and task.vocabulary < len(found.symbols):
        raise Invalid(
            f"{len(found.symbols)} symbols do not fit a vocabulary of {task.vocabulary}", "vocabulary"
        )
    return TokenRows(
        tokens=found.tokens,
        scoring=_scoring(task.scored, found),
        vocabulary=task.vocabulary or len(found.symbols) or None,
        symbols=found.symbols,
        conditions={name: found.labels[name] for name in task.conditions},
        is_test=_is_test(found, task.split) if task.split else None,
        name_row=found.name_row,
    )


def _scoring(scored: str | tuple[int, ...] | After, found: Contents) -> Scoring:
    if (mask := found.mask) is not None:
        return lambda _, indices: mask[indices]
    if isinstance(scored, After):
        mark = found.token_of(scored.after)
        return lambda tokens, _: np.cumsum(tokens == mark, 1) > (tokens == mark)
    width = found.tokens.shape[1]
    if isinstance(scored, tuple) and (beyond := [each for each in scored if abs(each) >= width]):
        raise Invalid(f"rows have up to {width} tokens, so position {beyond[0]} cannot be scored", "scored")
    return scoring_at(scored)  # type: ignore[arg-type]


def _is_test(found: Contents, name: str) -> np.ndarray:
    words = np.char.lower(found.labels[name].astype(str))
    if (strays := ~np.isin(words, ("train", "test"))).any():
        row = int(strays.argmax())
        raise Invalid(f"{found.name_row(row)} has the split '{words[row]}', not train or test", "split")
    return words == "test"
