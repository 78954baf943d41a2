import pytest
import releases


@pytest.fixture(scope="session")
def go_client(tmp_path_factory):
    return releases.build_go_client(releases.CHECKOUT, tmp_path_factory.mktemp("go"))
