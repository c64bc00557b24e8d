"""Trial tables as the IBL publishes them, in our terms."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...tables import read_table

REQUIRED_COLUMNS = ("contrastLeft", "contrastRight", "choice", "feedbackType", "probabilityLeft")


def read_trials(file: Path | str) -> pd.DataFrame:
    """Columns session, block, side, contrast and choice, with +1 for right; reaction_time if it is known.

    The file's `choice` is the turn of the wheel, so -1 there reports a stimulus on the right. Block and
    choice are 0 for an unbiased block and for no response.
    """
    table = read_table(Path(file))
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
    if "session" in table.cells:
        table.refuse(table.blanks("session"), "session", "is a missing value")
        trials["session"] = pd.factorize(table.cells["session"])[0]
    if "stimOn_times" in table.cells and "response_times" in table.cells:
        shown, answered = (table.numbers(f"{at}_times", may_be_blank=True) for at in ("stimOn", "response"))
        trials["reaction_time"] = answered - shown
    return pd.DataFrame(trials)
