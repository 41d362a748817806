import matplotlib
import pytest
from helpers import SpyClassifier
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def spy():
    SpyClassifier.log.clear()
    return SpyClassifier()
