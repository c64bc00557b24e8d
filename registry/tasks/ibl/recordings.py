"""Trial tables as the IBL publishes them, in our terms."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ...tables import read_table

REQUIRED_COLUMNS = ("contrastLeft", "contrastRight", "choice", "feedbackType", "probabilityLeft")
SESSION_COLUMNS = ("subject", "eid", "session")
FEWEST_IN_A_BLOCK = 5  # The IBL's blocks have 20 trials or more; this leaves room for trials that were cut.


def read_trials(file: Path | str, sessions: tuple[str, ...] = ()) -> pd.DataFrame:
    """Columns session, block, side, contrast and choice, with +1 for right; reaction_time if it is known.

    The file's `choice` is the turn of the wheel, so -1 there reports a stimulus on the right. Block and
    choice are 0 for an unbiased block and for no response. The columns in `sessions` tell sessions apart;
    by default, those of `SESSION_COLUMNS` that are there.
    """
    table = read_table(Path(file), header=True)
    table.require(REQUIRED_COLUMNS)
    left, right = (table.numbers(name, may_be_blank=True) for name in REQUIRED_COLUMNS[:2])
    wheel, feedback, p_left = map(table.numbers, REQUIRED_COLUMNS[2:])
    one_side = "and contrastRight must be one contrast and one blank, to say which side had the stimulus"
    table.refuse(np.isnan(left) == np.isnan(right), "contrastLeft", one_side)
    table.refuse(left < 0, "contrastLeft", "is negative")
    table.refuse(right < 0, "contrastRight", "is negative")
    table.refuse(~np.isin(wheel, (-1, 0, 1)), "choice", "is not -1 (right), 1 (left) or 0 (none)")
    table.refuse(~np.isin(feedback, (-1, 1)), "feedbackType", "is not 1 (correct) or -1 (error)")
    table.refuse((p_left < 0) | (p_left > 1), "probabilityLeft", "is not a probability")

    side, choice = np.where(np.isnan(left), 1, -1), -wheel.astype(int)
    if np.mean((choice == side) != (feedback == 1)) > 0.5:
        raise table.fault("it contradicts feedbackType; -1 must report right, and 1 left", column="choice")
    trials = {"session": 0, "block": np.sign(0.5 - p_left).astype(int), "side": side}
    trials |= {"contrast": np.fmax(left, right), "choice": choice}
    if marks := list(sessions) or [name for name in SESSION_COLUMNS if name in table.cells]:
        for name in marks:
            table.refuse(table.blanks(name), name, "is a missing value")
        trials["session"] = table.cells[marks].astype(str).groupby(marks, sort=False).ngroup().to_numpy()
    is_blockless = _is_blockless(pd.DataFrame({"session": trials["session"], "p_left": p_left}))
    if is_blockless.any():
        warnings.warn(
            f"{table.file.name}: probabilityLeft changes every few trials in some sessions, as it does in "
            f"training. Their {is_blockless.sum()} trials count as unbiased, not as blocks.",
            stacklevel=2,
        )
        trials["block"] = np.where(is_blockless, 0, trials["block"])
    if "stimOn_times" in table.cells and "response_times" in table.cells:
        shown, answered = (table.numbers(f"{at}_times", may_be_blank=True) for at in ("stimOn", "response"))
        trials["reaction_time"] = answered - shown
    return pd.DataFrame(trials)


def _is_blockless(trials: pd.DataFrame) -> np.ndarray:
    """For each trial, whether its session's biased stretches are too short to be blocks.

    Early in training the IBL moves probabilityLeft on single trials, to counter an animal's own bias.
    """

    def of_session(p_left: pd.Series) -> bool:
        stretches = p_left.groupby(p_left.diff().ne(0).cumsum()).agg(["first", "size"])
        whole = stretches.iloc[1:-1]  # The table may cut the first and the last short.
        sizes = whole["size"][whole["first"] != 0.5]
        return len(sizes) > 1 and sizes.median() < FEWEST_IN_A_BLOCK

    return trials.groupby("session")["p_left"].transform(of_session).to_numpy(bool)
