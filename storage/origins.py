"""What made an experiment's results, and the cautions that are due if that is not one thing."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..errors import ModelsysWarning
from .resolver import Resolver
from .submission import Submission


def cautions(submission: Submission, resolver: Resolver, keys: Iterable[str]) -> list[str]:
    """A sentence for each way in which these stages, and those that they read, are not comparable."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    made_with: Counter[tuple[tuple[str, str], ...]] = Counter()
    of_other_code = total = 0
    planned = submission.provenance.get("code")
    release = submission.provenance.get("versions", {}).get("modelsys")
    kept_stale = set(submission.provenance.get("stale_trainings", ()))
    for key in resolver.with_ancestors(keys):
        if (result := resolver.result(key)) is None:
            continue
        total += 1
        made_with[tuple(result.setting.items())] += 1
        if result.id in kept_stale or ("shipped" not in result.code and key in kept_stale):
            of_other_code += 1
        elif planned is not None and "shipped" in result.code:
            is_edited = result.release == release and result.code["shipped"] not in planned["shipped"]
            of_other_code += is_edited or result.code["own"] not in planned["own"]
    for entries, count in made_with.items():
        for name, value in entries:
            tallies[name][value] += count

    notes = []
    for name, tally in tallies.items():
        if len(tally) > 1:
            plurals = {"modelsys": "releases of modelsys", "device": "devices", "path": "paths"}
            what = plurals.get(name, f"versions of {name}")
            notes.append(
                f"results mix {what}: {', '.join(f'{n} by {value}' for value, n in sorted(tally.items()))}"
            )
    if of_other_code:
        notes.append(
            f"results mix code: {of_other_code} of {total} were made before an edit to the code or to what it "
            "reads, or after one that this submission lacks"
        )
    return [f"{submission.stored_name}: {note}. `modelsys run --refresh` makes them alike." for note in notes]


def warn(*notes: str) -> None:
    for note in notes:
        warnings.warn(note, ModelsysWarning, stacklevel=3)
