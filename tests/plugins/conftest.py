import pytest
from support.programs import ROOT


@pytest.fixture(scope="session")
def plugin(build):
    return lambda source, *flags: build(source, "-shared", "-fPIC", *flags)


@pytest.fixture(scope="session")
def serialize(plugin):
    return plugin(ROOT / "examples" / "serialize_plugin.c", "-std=c99", "-pedantic", "-Werror")
