import pytest

from tests.languages.sample import Sample


@pytest.fixture
def sample(language_workspace):
    return Sample(language_workspace)
