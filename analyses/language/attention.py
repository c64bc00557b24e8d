"""Where a transformer's heads look."""

from typing import Any

import torch

from ...registry.component import Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.language import LanguageTask
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run


@register("attention_maps")
class AttentionMaps(Analysis):
    """Each head's mean attention pattern on test documents, and its mass on the roles that the task names.

    Mass is averaged over the positions that predict a scored token.
    """

    needs_task = LanguageTask
    needs_model = LanguageModel

    documents: int = param(256, "Test documents.", at_least=1)
    each_document: bool = param(False, "Also keep the pattern of each document.", absent_at=False)

    def check(self, task: LanguageTask, model: LanguageModel) -> None:
        task.check_observable()
        counts = model.head_counts()
        if len(counts) < model.block_count() or len(set(counts.values())) != 1:
            raise Invalid("attention maps need a model with the same attention heads in every block", "type")

    def variables(self, task: Any) -> Variables:
        pattern = {"pattern": Variable("mean attention", "layer head query key")}
        if self.each_document:
            pattern["document_pattern"] = Variable("attention", "document layer head query key")
        by_role = {
            "role": Variable("kind of token attended to", "role"),
            "mass": Variable("attention on tokens of a role", "role layer head"),
            "strongest": Variable("attention on a role by the head that gives it most", "role"),
        }
        return pattern | (by_role if task.roles else {})

    def measure(self, run: Run[LanguageTask, LanguageNetwork]) -> Results:
        names = [f"block{layer}.pattern" for layer in range(run.architecture.block_count())]
        batch, recorded = run.task.record(run.model, names, self.documents, run.rng)
        # (layer, head, batch, query, key)
        patterns = torch.stack([recorded[name].transpose(0, 1) for name in names])
        patterns = patterns.float()
        if "present" in batch:  # A short document has no say at the places after its end.
            patterns = patterns.masked_fill(~batch["present"][..., None], torch.nan)
        results: dict[str, Any] = {"pattern": patterns.nanmean(2).cpu()}
        if self.each_document:
            results["document_pattern"] = patterns.movedim(2, 0).cpu()
        if run.task.roles:
            masks = run.task.role_masks(batch)
            by_query = torch.stack([(patterns * masks[role]).sum(-1) for role in run.task.roles])
            mass = by_query[..., batch["mask"]].mean(-1).cpu()
            results |= {"role": list(run.task.roles), "mass": mass, "strongest": mass.amax((1, 2))}
        return results
