import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not os.environ.get("MODELSYS_REFERENCE"):
        pytest.skip("MODELSYS_REFERENCE does not name a folder of reference data")
    if item.get_closest_marker("download") and os.environ.get("MODELSYS_DOWNLOADS") != "1":
        pytest.skip("set MODELSYS_DOWNLOADS=1 to allow downloads from Hugging Face")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data, which has one subfolder a study."""
    return Path(os.environ["MODELSYS_REFERENCE"])
