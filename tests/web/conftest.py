import pytest
from web.servers import calls, run, serving


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Ten days of calls. Only read it."""
    folder = tmp_path_factory.mktemp("web")
    run("replay", calls(folder / "calls.csv"), "--store", folder / "calls.db")
    return folder / "calls.db"


@pytest.fixture(scope="session")
def server(store):
    with serving("--store", store) as started:
        yield started
