"""Probes are scored on documents that neither the network nor the probe was fitted to."""

import numpy as np
import pytest

from modelsys.analyses.base import Run
from modelsys.analyses.general.decoding import LinearDecoding
from modelsys.analyses.general.dimensionality import Dimensionality
from modelsys.analyses.language.unembedding import UnembeddingProbe
from modelsys.registry.component import Invalid, schema
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.language import LanguageTask, Tokens, document_batch
from modelsys.registry.tasks.memorization.text_sequences import TextSequences

DOCUMENTS = np.random.default_rng(0).integers(40, size=(40, 5))
MODEL = Transformer(layers=1, width=128)


@schema
class Corpus(LanguageTask):
    type_name = "corpus"

    def interface(self):
        return Tokens(40, 4)

    def sample(self, size, rng):
        return document_batch(rng.choice(DOCUMENTS[:20], size))


class Split(Corpus):
    def test_sample(self, size, rng):
        return document_batch(rng.choice(DOCUMENTS[20:], size))


class Endless(Corpus):
    def sample(self, size, rng):
        return document_batch(rng.integers(40, size=(size, 5)))


@pytest.mark.parametrize("probe", [LinearDecoding(), UnembeddingProbe()])
def test_a_fixed_training_set_needs_a_test_sample(probe):
    with pytest.raises(Invalid, match=r"probed on its training data.*test_sample"):
        probe.check(Corpus(), MODEL)
    probe.check(Split(), MODEL)
    probe.check(Endless(), MODEL)


def test_random_tokens_cannot_be_decoded_however_often_their_documents_recur():
    found = LinearDecoding()(Run(task=Split(), model=MODEL.create(Split()), architecture=MODEL))
    assert found["score"].item() < 0.15


def test_a_task_without_batches_says_so(tmp_path):
    audit = TextSequences(file=tmp_path)
    Corpus().check_trainable()
    with pytest.raises(Invalid, match="'text_sequences' gives no training loss"):
        audit.check_trainable()
    with pytest.raises(Invalid, match="'text_sequences' has no documents"):
        Dimensionality().check(audit, MODEL)
    with pytest.raises(NotImplementedError, match=r"'text_sequences'.*no method `sample`"):
        audit.sample(1, np.random.default_rng(0))
