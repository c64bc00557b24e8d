"""Find an experiment's best grid cell, and measure its network on longer walks than it was trained on.

python examples/best_grid_cell.py [STORE] [EXPERIMENT]      (after `make demo`, the defaults work)
"""

import sys

import modelsys as ms
from modelsys.parts import DecodingError


def main(folder="results", experiment="no-free-lunch/readouts@quick"):
    store = ms.open_store(folder)
    scores = store.load(experiment, "grid", "score60")["score60"]
    best = scores.isel(scores.argmax(...))
    labels = {axis: best[axis].item() for axis in scores.dims if axis != "unit"}
    print(f"unit {best['unit'].item()} of {labels} scores {best.item():.2f}")

    run = ms.load_run(store, experiment, **labels)
    trained_on = run.task.steps
    for steps in (trained_on, 2 * trained_on, 4 * trained_on):
        run.task = run.task.changed(steps=steps)
        print(f"{steps:3} steps: {100 * DecodingError(trials=256)(run)['error'].item():.1f} cm")


if __name__ == "__main__":
    main(*sys.argv[1:])
