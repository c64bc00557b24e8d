"""A small state-space model to train from scratch."""

from ...component import param, register
from ...tasks.base import Task
from .causal import LanguageModel
from .huggingface import HuggingFaceNetwork, import_transformers


@register("mamba")
class Mamba(LanguageModel):
    """Mamba (Gu and Dao, 2023) with random weights, as transformers builds it. Needs the extra `hf`.

    A block's output projection stands in for the MLP's last matrix in the sites and for editors.
    """

    layers: int = param(2, "Blocks.", at_least=1)
    width: int = param(32, "Size of the residual stream.", at_least=1)
    expand: int = param(2, "Channels within a block, over `width`.", at_least=1)
    state: int = param(4, "Size of each channel's state.", at_least=1)
    init_std: float = param(0.1, "SD of the embedding's initial weights.", above=0)

    def check(self, task: Task) -> None:
        super().check(task)
        import_transformers()

    def sites(self) -> tuple[str, ...]:
        parts = (".mlp_hidden", ".mlp_output", "")
        return tuple(f"block{layer}{part}" for layer in range(self.layers) for part in parts)

    def build(self, task: Task) -> HuggingFaceNetwork:
        transformers = import_transformers()
        config = transformers.MambaConfig(
            vocab_size=task.interface().vocabulary,
            hidden_size=self.width,
            num_hidden_layers=self.layers,
            expand=self.expand,
            state_size=self.state,
            initializer_range=self.init_std,
        )
        return HuggingFaceNetwork(transformers.MambaForCausalLM(config))
