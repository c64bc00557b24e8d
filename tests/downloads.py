import pytest

from modelsys.specs.source import from_file


def download_marks(file, scale="laptop"):
    """The marks for a test of a shipped spec, which downloads if any of its runs has a pretrained model."""
    data = from_file(file, scale).data
    return [pytest.mark.download] if "pretrained" in str([data.get("model"), data.get("sweep")]) else []
