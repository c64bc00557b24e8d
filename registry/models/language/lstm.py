"""The recurrent baseline for language tasks."""

from torch import Tensor, nn

from ...component import param, register
from ...tasks.base import Task
from .causal import Cache, LanguageModel, LanguageNetwork


@register("lstm_lm")
class LSTMLanguageModel(LanguageModel):
    """A token embedding, stacked LSTM layers and an untied readout.

    The sites are `embedding`, then `block0` and so on for the layers.
    """

    layers: int = param(1, "LSTM layers.", at_least=1)
    width: int = param(128, "Size of the embedding and of each layer.", at_least=1)

    def sites(self) -> tuple[str, ...]:
        return ("embedding", *(f"block{layer}" for layer in range(self.layers)))

    def build(self, task: Task) -> "LSTMNetwork":
        return LSTMNetwork(self, task.interface().vocabulary)


class LSTMNetwork(LanguageNetwork):
    def __init__(self, options: LSTMLanguageModel, vocabulary: int) -> None:
        super().__init__()
        width = options.width
        self.embedding = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(options.layers))
        self.final_norm = nn.Identity()
        self.readout = nn.Linear(width, vocabulary)

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        states = cache.state if cache else {}
        stream = self.site("embedding", self.embedding(tokens))
        for layer, block in enumerate(self.blocks):
            stream, states[layer] = block(stream, states.get(layer))
            stream = self.site(f"block{layer}", stream)
        return stream
