"""Draw the pictures of the studies' pages, for each experiment that a store has finished."""

import sys
from pathlib import Path

import modelsys as ms
from modelsys.engine.answers import stored_findings

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "studies"
PICTURES = {  # In docs/studies: the experiment, with its scale unless that is laptop, and its figure.
    "no-free-lunch": ("no-free-lunch/readouts", "rate_maps"),
    "no-free-lunch-periods": ("no-free-lunch/widths", "periods"),
    "no-free-lunch-distances": ("no-free-lunch/distances", "rate_maps"),
    "self-supervised-grids": ("self-supervised-grids/modules@workstation", "modules"),
    "self-supervised-grids-hexagons": ("self-supervised-grids/hexagons", "modules"),
    "self-supervised-grids-distances": ("self-supervised-grids/modules", "distance_curve"),
    "mod-cog": ("mod-cog/sparsity", "learning"),
    "mod-cog-ring": ("mod-cog/ring", "turn"),
    "ibl-flow": ("ibl/mechanism", "flow"),
    "recursive-crp": ("recursive-crp/digits", "score_against_runtime"),
    "compositional": ("compositional/generalisation", "accuracy"),
    "compositional-order": ("compositional/order", "grid"),
    "stepwise": ("stepwise/gap", "gap"),
    "stepwise-temperature": ("stepwise/navigation", "temperature"),
    "shattering": ("shattering/edits", "harm_by_block"),
    "shattering-rings": ("shattering/edits", "broken_rings"),
    "shattering-harm": ("shattering/edits", "harm_against_shattering"),
    "latent-memorization": ("latent-memorization/once", "noise"),
    "latent-memorization-share": ("latent-memorization/once", "memorised"),
}


if __name__ == "__main__":
    store = ms.open_store(*sys.argv[1:])
    for picture, (experiment, figure) in PICTURES.items():
        if experiment in store.experiments():
            view = store.view(experiment)
            if all(view.state(run) == "done" for run in range(len(view.submission.positions))):
                stored_findings(store, view).figure(figure).savefig(FOLDER / f"{picture}.png")
