"""What a language model would predict if it stopped early."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...registry.component import param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.language import LanguageTask
from ...registry.tasks.language.lexicon import lexicon_for
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run

PLACES_AT_ONCE = 1024  # Each has a logit for every token of the vocabulary.


def _lens(network: LanguageNetwork, stream: Tensor, targets: Tensor) -> list[Tensor]:
    """For each place: the true token's log-probability, its rank from 1, last among any ties, and the top token."""
    parts = []
    for residual, true in zip(stream.split(PLACES_AT_ONCE), targets.split(PLACES_AT_ONCE), strict=True):
        log_p = network.unembed(residual).float().log_softmax(-1)
        own = log_p.gather(1, true[:, None])
        parts.append((own[:, 0], (log_p >= own).sum(1), log_p.argmax(1)))
    return [torch.cat(each) for each in zip(*parts, strict=True)]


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

    @undefined_results()
    def measure(self, run: Run[LanguageTask, LanguageNetwork]) -> Results:
        run.task.check_held_out()
        sites = run.architecture.stream_sites()
        batch, recorded = run.task.record(run.model, sites, self.documents, run.rng)
        mask, targets = batch["mask"], batch["tokens"][:, 1:]
        right = [_lens(run.model, recorded[site][mask], targets[mask])[2] == targets[mask] for site in sites]
        return {"site": sites, "accuracy": [each.float().mean().item() for each in right]}


@register("logit_lens")
class LogitLens(Analysis):
    """What `unembedding_probe` averages, for each token of a few documents. Unscored places are NaN."""

    needs_task = LanguageTask
    needs_model = LanguageModel
    outputs = {
        "site": Variable("point in the residual stream", "site"),
        "log_probability": Variable(
            "log-probability of the true next token", "site document position", "nats"
        ),
        "token_rank": Variable("rank of the true next token, from 1", "site document position"),
    }

    documents: int = param(8, "Test documents.", at_least=1)
    keep_text: bool = param(False, "Whether to store the tokens and the predictions, which may be private.")

    def variables(self, task: Any) -> Variables:
        text = {
            "token": Variable("token that is read", "document position"),
            "prediction": Variable("top next token", "site document position"),
        }
        return self.outputs | (text if self.keep_text else {})

    def check(self, task: LanguageTask, model: LanguageModel) -> None:
        task.check_observable()

    @undefined_results()
    def measure(self, run: Run[LanguageTask, LanguageNetwork]) -> Results:
        sites = run.architecture.stream_sites()
        batch, recorded = run.task.record(run.model, sites, self.documents, run.rng)
        mask, tokens = batch["mask"], batch["tokens"]
        found = np.full((3, len(sites), *mask.shape), np.nan)
        for place, site in enumerate(sites):
            measured = _lens(run.model, recorded[site][mask], tokens[:, 1:][mask])
            found[:, place, mask.cpu().numpy()] = [each.cpu().numpy() for each in measured]
        results = {"site": sites, "log_probability": found[0], "token_rank": found[1]}
        if self.keep_text:
            lexicon = lexicon_for(run.task, run.architecture)

            def word(token: float) -> str:
                if np.isnan(token):
                    return ""
                return lexicon.decode(np.array([int(token)])) if lexicon else str(int(token))

            read = torch.where(batch.get("present", torch.ones_like(mask)), tokens[:, :-1], torch.nan)
            words = np.vectorize(word, otypes=[object])
            results |= {"token": words(read.cpu().numpy()), "prediction": words(found[2])}
        return results
