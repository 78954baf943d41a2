import shutil

import pytest
from user import ROOT, Environment, built, run


@pytest.fixture(scope="session")
def wheel():
    return built("*.whl")


@pytest.fixture
def new_environment(tmp_path_factory):
    """Returns a function that makes environments, which are removed after the test."""
    made = []

    def new(*arguments):
        made.append(Environment(tmp_path_factory.mktemp("user"), *arguments))
        return made[-1]

    yield new
    for environment in made:
        environment.remove()


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree, with nothing built in it."""
    folder = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Snapshot"]]:
        run(*git, *command, cwd=folder)
    return folder
