import pytest


@pytest.fixture
def gate(workspace):
    def call(*arguments, **environment):
        return workspace.testset("gate", "--json", "-", *arguments, **environment)

    return call
