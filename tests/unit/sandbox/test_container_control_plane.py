"""What needs no Docker engine. tests/e2e/container has the rest."""

import sys

import pytest

from training_operator.sandbox.errors import SandboxError
from training_operator.testing import ContainerControlPlane


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docker.errors", None)
    with pytest.raises(SandboxError, match="'container' extra"), ContainerControlPlane(tmp_path):
        pass
