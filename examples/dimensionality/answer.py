"""How many dimensions does the hidden state use, in the networks of four studies?

for spec in no-free-lunch/readouts examples/dimensionality/*.yaml; do modelsys run "$spec"; done
python examples/dimensionality/answer.py [STORE]

Each spec here adds one analysis to a shipped experiment; `no-free-lunch/readouts` has it already.
After `make reproduce`, no network needs training.
"""

import sys

import modelsys as ms

SOURCES = {  # The experiment, and its axis of conditions.
    "path-integration": ("no-free-lunch/readouts", "readout"),
    "mod-cog": ("dimensionality/mod-cog", "wiring"),
    "ibl": ("dimensionality/ibl", "trained"),
    "transformer": ("dimensionality/transformer", "setting"),
}
SHOWN = {"activity.participation_ratio": "ratio", "activity.components_90": "for 90%"}


def main(folder="results"):
    for study, (experiment, axis) in SOURCES.items():
        where = {"experiment": experiment, "scale": "laptop", "seed": [0, 1, 2]}
        runs = ms.open_store(folder).runs(where=where).to_dataframe()
        units = runs["model.width" if study == "transformer" else "model.units"].max()
        table = runs.groupby(axis, sort=False)[list(SHOWN)].agg(lambda x: f"{x.mean():.1f} ± {x.std():.1f}")
        print(f"{study}, {units} units\n{table.rename(columns=SHOWN).rename_axis(None).to_string()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
