"""The search for the activation that makes a model give a new answer."""

import attrs
import numpy as np
import torch
from torch import Tensor

from ..component import param, schema
from ..models.language import LanguageNetwork
from ..tasks.language.rows import BLANK
from ..training.optimizers import TorchAdam
from .requests import Requests


@attrs.frozen
class Found:
    offsets: Tensor  # (fact, units)
    losses: Tensor  # (fact, evaluation); NaN once a fact's search has stopped


@schema
class ValueSearch:
    """Find the offset δ at the edit token that minimises, for each fact (Meng et al., 2022),

        mean over prompts of -log p(answer) + kl_weight·KL(p_δ ‖ p₀) + norm_penalty·‖δ‖/‖v₀‖²

    where v₀ is the unedited activation and p is the prediction after the edit token alone, or after
    "<subject> is a" where there is text. An answer's -log p is the mean over its tokens.
    """

    lr: float = param(0.1, "Adam's rate.", above=0)
    evaluations: int = param(20, "Most evaluations of the loss, with an update between each two.", at_least=1)
    stop_below: float = param(0.05, "A fact's search stops at this loss.", at_least=0)
    kl_weight: float = param(0.0625, "Weight of the term that keeps the edit token's meaning.", at_least=0)
    norm_penalty: float = param(0.5, "Weight of the offset's norm.", at_least=0)
    clamp: float | None = param(4.0, "Largest ‖δ‖/‖v₀‖.", above=0)
    relative: bool = param(
        False,
        "Take `lr` as a share of the root mean square of v₀, so that it suits any model.",
        absent_at=False,
    )

    def run(self, network: LanguageNetwork, requests: Requests, site: str) -> Found:
        """Adam treats each entry alone, so facts that are searched together do not affect each other."""
        parts = [self._search(network, group, site) for group in requests.passes(network)]
        return Found(torch.cat([part.offsets for part in parts]), torch.cat([part.losses for part in parts]))

    @torch.no_grad()
    def _search(self, network: LanguageNetwork, requests: Requests, site: str) -> Found:
        start = requests.read(network, site)[:, 0].float()
        scale, prompts = start.norm(dim=1), requests.prompts.shape[1]
        offsets = torch.zeros_like(start, requires_grad=True)
        found = Found(torch.zeros_like(start), start.new_full((len(start), self.evaluations), torch.nan))
        if self.kl_weight:
            requests = requests.with_anchors()
            unedited = requests.logits(network, site, offsets)[:, -1, 0].float().log_softmax(-1)
        optimizer, active = TorchAdam([offsets], self.lr), np.arange(len(requests))
        for evaluation in range(self.evaluations):
            with torch.enable_grad():
                log_p = requests[active].logits(network, site, offsets[active]).float().log_softmax(-1)
                loss = _surprisal(log_p[:, :prompts], requests[active].answer_tokens)
                loss = loss + self.norm_penalty * offsets[active].norm(dim=1) / scale[active] ** 2
                if self.kl_weight:
                    loss = loss + self.kl_weight * (
                        log_p[:, -1, 0].exp() * (log_p[:, -1, 0] - unedited[active])
                    ).sum(1)
                total = loss.sum()
            found.offsets[active], found.losses[active, evaluation] = offsets[active], loss
            active = active[(loss >= self.stop_below).cpu().numpy()]
            if not len(active) or evaluation + 1 == self.evaluations:
                break
            (offsets.grad,) = torch.autograd.grad(total, offsets)
            before = offsets.clone()
            optimizer.step()
            if self.relative:
                offsets.copy_(before + (offsets - before) * scale[:, None] / start.shape[1] ** 0.5)
            if self.clamp is not None:
                offsets *= (self.clamp * scale / offsets.norm(dim=1)).clamp(max=1)[:, None]
        return found


def _surprisal(log_p: Tensor, answers: np.ndarray) -> Tensor:
    """The mean over prompts and an answer's tokens, from (fact, prompt, token, vocabulary)."""
    tokens = torch.from_numpy(answers).to(log_p.device)
    chosen = log_p.take_along_dim(tokens.clamp(min=0)[:, None, :, None], -1)[..., 0].mean(1)
    return -(chosen * (tokens != BLANK)).sum(1) / (tokens != BLANK).sum(1)
