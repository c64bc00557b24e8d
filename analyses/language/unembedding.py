"""What a language model would predict if it stopped early."""

from ...registry.component import param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.language import LanguageTask
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("unembedding_probe")
class UnembeddingProbe(Analysis):
    """Apply the model's own final norm and readout after each sub-layer, on true test documents.

    Nothing is fitted; `linear_decoding` gives fitted probes.
    """

    needs_task = LanguageTask
    needs_model = LanguageModel
    outputs = {
        "site": Variable("point in the residual stream", "site"),
        "accuracy": Variable("share of next tokens read correctly", "site"),
    }

    documents: int = param(256, "Test documents.", at_least=1)

    def check(self, task: LanguageTask, model: LanguageModel) -> None:
        task.check_observable()
        task.check_held_out()

    def measure(self, run: Run[LanguageTask, LanguageNetwork]) -> Results:
        run.task.check_held_out()
        sites = run.architecture.stream_sites()
        batch, recorded = run.task.record(run.model, sites, self.documents, run.rng)
        mask, targets = batch["mask"], batch["tokens"][:, 1:]
        right = [run.model.unembed(recorded[site][mask]).argmax(-1) == targets[mask] for site in sites]
        return {"site": sites, "accuracy": [each.float().mean().item() for each in right]}
