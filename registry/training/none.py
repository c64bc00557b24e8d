"""The training that does nothing."""

from ..component import register
from ..variables import Results
from .base import Fitting, Training


@register("none")
class NoTraining(Training):
    """Leave the model as built: for pretrained models, untrained controls and recorded data."""

    def fit(self, fitting: Fitting) -> Results:
        return {}
