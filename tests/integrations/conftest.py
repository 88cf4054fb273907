import pytest


@pytest.fixture
def remembered_models():
    """Every call here reaches the model."""
