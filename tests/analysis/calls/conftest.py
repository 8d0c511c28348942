import pytest
from analysis.calls.scripted import Script

from rocproxy.trace.files import parts


@pytest.fixture
def script(tmp_path, monkeypatch):
    """script(**launch) -> Script"""
    monkeypatch.setattr(parts, "FULL_PART_ROWS", 1)
    return lambda **options: Script(tmp_path, **options)
