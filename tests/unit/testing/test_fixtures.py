"""The test kit's fixtures, in an author's own pytest."""

import subprocess
import sys

CONFTEST = """
import pytest
from training_operator.testing import fixtures
from training_operator.testing.fixtures import control_plane

def fetch():
    print("Fetching the programs")
    pytest.exit("that is enough")

fixtures.kubernetes_bin = fetch
"""


def test_the_first_download_is_shown_as_it_happens(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_it.py").write_text("def test_it(control_plane): ...")
    command = [sys.executable, "-m", "pytest", "--show-capture=no", "--tb=no"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    before, _, _ = result.stdout.partition("no tests ran")
    assert "Fetching the programs" in before
