"""What each task asks for. A name is a base task, then an interval suffix, then a sequence suffix."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....errors import suggest
from ...component import Invalid

# The families of tasks.
REACH = 0  # Respond at the stimulus, or opposite it.
DECIDE = 1  # Respond at the stronger of two stimuli.
MATCH = 2  # Respond at the second stimulus if it matches the first, or if it does not.


class Rule(NamedTuple):
    family: int
    delayed: bool = False
    reacts: bool = False  # The stimulus comes with the go cue.
    inverted: bool = False  # Reach away from the stimulus; respond to a non-match.
    by_category: bool = False  # Stimuli match if they lie on the same half of the ring.
    shown: tuple[bool, bool] = (True, True)  # The rings that carry a decision's stimuli,
    counted: tuple[bool, bool] = (True, True)  # and those that count.
    interval: int = 0  # The answer turns by this much for each step of the delay,
    sequence: int = 0  # and by this much for each step of the response.


def _decisions(stem: str, delayed: bool) -> dict[str, Rule]:
    rule, one, two = Rule(DECIDE, delayed), (True, False), (False, True)
    return {
        f"{stem}1": rule._replace(shown=one, counted=one),
        f"{stem}2": rule._replace(shown=two, counted=two),
        f"ctx{stem}1": rule._replace(counted=one),
        f"ctx{stem}2": rule._replace(counted=two),
        f"multi{stem}": rule,
    }


BASE = {
    "go": Rule(REACH),
    "rtgo": Rule(REACH, reacts=True),
    "dlygo": Rule(REACH, delayed=True),
    "anti": Rule(REACH, inverted=True),
    "rtanti": Rule(REACH, reacts=True, inverted=True),
    "dlyanti": Rule(REACH, delayed=True, inverted=True),
    **_decisions("dm", delayed=False),
    **_decisions("dlydm", delayed=True),
    "dms": Rule(MATCH, delayed=True),
    "dnms": Rule(MATCH, delayed=True, inverted=True),
    "dmc": Rule(MATCH, delayed=True, by_category=True),
    "dnmc": Rule(MATCH, delayed=True, inverted=True, by_category=True),
}
_DELAYED = [name for name, rule in BASE.items() if rule.delayed]
_INTERVALS = [f"{name}int{way}" for name in _DELAYED for way in "rl"]
_RELEASED = [*BASE, *_INTERVALS, *(f"{name}seq{way}" for way in "rl" for name in BASE)]
_FULL = [*_RELEASED, *(f"{name}seq{way}" for name in _INTERVALS for way in "rl")]

BATTERIES = {
    20: tuple(BASE),
    82: tuple(_RELEASED),
    93: (*_RELEASED, *(f"{name}intseq" for name in _DELAYED)),
    126: tuple(_FULL),
    # The paper's count needs a twelfth delay task, and there are eleven: dlyanti stands in twice.
    132: (*_FULL, *(f"{name}_repeat" for name in _FULL if name.startswith("dlyantiint"))),
}
_NAME = re.compile(rf"({'|'.join(BASE)})(int[rl]|int(?=seq))?(seq[rl]?)?(?:_repeat)?")


def parse_rule(name: str) -> Rule:
    parts = _NAME.fullmatch(name)
    if parts is None:
        raise Invalid(f"there is no Mod-Cog task '{name}'. {suggest(name, _FULL)}", "tasks")
    interval, sequence = (0 if way is None else -1 if way.endswith("l") else 1 for way in parts.group(2, 3))
    if interval and not BASE[parts[1]].delayed:
        raise Invalid(f"'{name}' would time a delay, but {parts[1]} has none", "tasks")
    return BASE[parts[1]]._replace(interval=interval, sequence=sequence)


def group_of(name: str) -> str:
    """The extensions that a task has: base, int, seq or intseq."""
    rule = parse_rule(name)
    return "int" * bool(rule.interval) + "seq" * bool(rule.sequence) or "base"


def rule_table(names: Sequence[str]) -> np.ndarray:
    """The rules as one structured array, so that indexing it by trial gives every field as a vector."""
    columns = [np.array(column) for column in zip(*map(parse_rule, names), strict=True)]
    fields = [(name, col.dtype, col.shape[1:]) for name, col in zip(Rule._fields, columns, strict=True)]
    return np.asarray(np.rec.fromarrays(columns, dtype=fields))
