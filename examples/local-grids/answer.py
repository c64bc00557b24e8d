"""At what density does a masked network path integrate, and at what density does it have grid cells?

modelsys run examples/local-grids/local-grids.yaml
python examples/local-grids/answer.py [STORE]
"""

import sys

import modelsys as ms

SHOWN = {
    "error (cm)": "decoding.error",
    "template (cm)": "decoding.template_error",
    "grid-like (%)": "grid.share",
}


def main(folder="results"):
    runs = ms.open_store(folder).runs(where={"experiment": "local-grids", "state": "done"}).to_dataframe()
    runs["density (%)"] = (100 * runs["synapses.density"]).round(1)
    runs["integrates"] = runs["decoding.error"] < 0.1  # Both limits are those of the study's claims.
    runs["has grids"] = runs["integrates"] & (runs["grid.share"] > 0.05)
    runs[list(SHOWN)] = 100 * runs[list(SHOWN.values())]
    groups = runs.groupby(["wiring", "density (%)"], sort=False)
    counted = groups[["integrates", "has grids"]].agg(lambda passed: f"{passed.sum()} of {len(passed)}")
    measured = groups[list(SHOWN)].agg(lambda x: f"{x.mean():.1f} ± {x.std():.1f}")
    print(measured.join(counted).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
