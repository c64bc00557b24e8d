"""The curves of a sweep of middling size. `large.py` has ten thousand."""

import tempfile
from collections.abc import Iterator

import xarray as xr
from harness import Comparison, cpu_seconds, show
from sweeps import trivial_spec

import modelsys as ms

RUNS = 1500


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        ms.run(trivial_spec(RUNS), store=folder, executor="local", progress=False)
        view = (store := ms.open_store(folder)).view("experiment")
        results = map(view.resolver.result, view.submission.stages["score"].keys)
        files = [store.root / each.folder / "results.nc" for each in results]
        baseline = cpu_seconds(lambda: [xr.load_dataset(file)["curve"] for file in files], 1)
        for when, target in {"the first time": 5, "loaded again": 20}.items():
            yield Comparison(
                name=f"The curves of {RUNS:,} runs, {when}",
                ours=cpu_seconds(lambda: ms.open_store(folder).load("experiment", "score", "curve"), 1),
                baseline=baseline,
                unit="s",
                against="`xarray.load_dataset` on each file",
                target=target,
            )


if __name__ == "__main__":
    show(comparisons())
