"""How many dimensions does the hidden state use, in the networks of four studies?

for spec in examples/dimensionality/*.yaml; do modelsys run "$spec"; done
python examples/dimensionality/answer.py [STORE]

Each spec here adds one analysis to a shipped experiment. After `make reproduce`, no network needs training.
"""

import sys

import modelsys as ms

CONDITIONS = {"path-integration": "readout", "mod-cog": "wiring", "ibl": "trained", "transformer": "setting"}
SHOWN = {"activity.participation_ratio": "ratio", "activity.components_90": "for 90%"}


def main(folder="results"):
    for study, axis in CONDITIONS.items():
        runs = ms.open_store(folder).runs(where={"experiment": f"dimensionality/{study}"}).to_dataframe()
        units = runs["model.width" if study == "transformer" else "model.units"].max()
        table = runs.groupby(axis, sort=False)[list(SHOWN)].agg(lambda x: f"{x.mean():.1f} ± {x.std():.1f}")
        print(f"{study}, {units} units\n{table.rename(columns=SHOWN).rename_axis(None).to_string()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
