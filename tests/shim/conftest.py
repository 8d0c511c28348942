import pytest
from support.programs import ROOT


@pytest.fixture(scope="session")
def rival_tool(build):
    return build("rival_tool", "-shared", "-fPIC", f"-I{ROOT / 'hooks' / 'shim'}")
