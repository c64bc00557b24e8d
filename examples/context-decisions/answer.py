"""How do networks of each kind make context-dependent decisions?

modelsys run examples/context-decisions/context-decisions.yaml
python examples/context-decisions/answer.py [STORE]
"""

import sys

import xarray as xr

import modelsys as ms

NAME = "context-decisions"


def main(folder="results"):
    store = ms.open_store(folder)
    slow, alike = store.load(NAME, "slow"), store.load(NAME, "alike")["procrustes"].isel(step=-1)
    trained, untrained = (slow.isel(step=step, drop=True) for step in (-1, 0))
    moduli = trained["modulus"].median("point")
    by_context = {
        "line": trained["line_length"],
        "line, untrained": untrained["line_length"],
        "first mode": moduli.sel(mode=0, drop=True),
        "second mode": moduli.sel(mode=1, drop=True),
    }
    accuracy = store.load(NAME, "performance")["accuracy"].isel(step=-1, drop=True)
    runs = (
        xr.Dataset({"accuracy": accuracy, **by_context}).mean("input").reset_coords(drop=True).to_dataframe()
    )
    kinds = runs.groupby(["rank", "dale"], sort=False)
    print(kinds.agg(lambda x: f"{x.mean():.2f} ± {x.std():.2f}").to_string())
    is_same_kind = alike["same_rank"] & alike["same_dale"]
    within, between = (
        alike.where(~alike["same_seed"] & (is_same_kind == same)).mean() for same in (True, False)
    )
    print(f"\nProcrustes disparity: {within:.3f} within a kind, {between:.3f} between kinds")


if __name__ == "__main__":
    main(*sys.argv[1:])
