"""Pool every path-integration run in a store: of those that integrate, how many have grid cells?

python examples/pool_grid_runs.py [STORE]
"""

import sys

import modelsys as ms


def main(folder="results"):
    runs = ms.open_store(folder).runs(where={"task.type": "path_integration", "state": "done"})
    table = runs.to_dataframe().dropna(subset=["decoding.error", "grid.share"])
    table["integrates"] = table["decoding.error"] < 0.1
    table["has grids"] = table["integrates"] & (table["grid.share"] > 0.05)
    counts = table.groupby(["task.readout.type", "experiment", "scale"])[["integrates", "has grids"]]
    print(counts.sum().assign(runs=counts.size()).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
