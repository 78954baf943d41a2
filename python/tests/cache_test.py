"""Building on demand, short of the real op library, which tests/install compiles."""

import pytest

from helpers import python_process
from tfplasma import _cache, _compiler

BUILDER = """
    from tfplasma import _cache
    def fill(draft):
        (draft / "library").write_text(sys.argv[1])
        print("building")
        sys.stdin.readline()
    sys.stderr = sys.stdout
    _cache.ensure(_cache.entry("entry"), fill)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return _cache.entry("entry")


@pytest.mark.parametrize(("killed", "winner"), [(False, "first"), (True, "second")])
def test_a_waiter_builds_only_if_the_builder_dies(folder, killed, winner):
    with python_process(BUILDER, "first") as first:
        assert first.stdout.readline() == "building\n"
        with python_process(BUILDER, "second") as second:
            assert "waiting for another process" in second.stdout.readline()
            assert not folder.exists()
            if killed:
                first.kill()
            first.communicate()
            assert second.communicate()[0] == "building\n" * killed
    assert (folder / "library").read_text() == winner
    assert sorted(path.name for path in folder.parent.iterdir()) == ["entry", "entry.lock"]


def test_a_failed_build_quotes_the_compiler_and_leaves_nothing(folder, monkeypatch):
    monkeypatch.setenv("CXX", "/bin/sh -c 'echo no such header >&2; exit 3'")

    def fill(draft):
        _compiler.Compiler(draft, draft).compile({draft / "kernel.cc": []})

    with pytest.raises(ImportError, match=r"exited with 3: .*kernel\.cc.*\nno such header"):
        _cache.ensure(folder, fill)
    assert [path.name for path in folder.parent.iterdir()] == ["entry.lock"]


def test_a_missing_compiler_is_named(folder, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ImportError, match="tried no-such-compiler"):
        _compiler.Compiler(folder, folder)


def test_an_unusable_cache_names_the_way_out(folder):
    folder.parent.touch()
    with pytest.raises(ImportError, match="XDG_CACHE_HOME"):
        _cache.ensure(folder, print)
