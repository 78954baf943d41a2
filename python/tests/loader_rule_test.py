"""A pass reads the source and the process as they are at its start, whatever the workers are."""

import decimal
import os
import random
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings

import the_rule
from sources import Items, flat, read
from tfplasma import Loader


@settings(max_examples=120)
@given(case=the_rule.cases())
def test_workers_give_what_the_caller_and_a_plain_loop_give(socket, case):
    the_rule.check(case, socket)


def test_workers_have_the_callers_settings(monkeypatch, tmp_path):
    config = sys.modules["config"] = types.ModuleType("config")
    names = {f"name {n}" for n in range(50)}

    def settings_now(_):
        import config

        ratio = str(decimal.Decimal(1) / 3)
        strings = [os.environ["CHOICE"], os.getcwd(), np.geterr()["divide"], ratio]
        return [config.SCALE, hash("token"), list(names).index("name 7")], strings

    with Loader(Items(2, settings_now), workers=2) as loader:
        for scale in (100, 200):
            config.SCALE = scale
            monkeypatch.setenv("CHOICE", str(scale))
            monkeypatch.chdir(tmp_path)
            with np.errstate(divide="raise"), decimal.localcontext() as context:
                context.prec = scale
                assert [tuple(a.tolist() for a in item) for item in loader] == [settings_now(0)] * 2


def test_a_pass_ignores_what_changes_after_its_first_read():
    source = Items(400, lambda index: source.label)
    source.label = 1
    with Loader(source, workers=2) as loader:
        started, unread = iter(loader), iter(loader)
        next(started)
        source.label, source.length = 2, 3
        assert (list(unread), list(started), len(loader)) == ([2] * 3, [1] * 399, 3)


def test_what_an_item_writes_stays_in_its_worker():
    seen = []
    assert flat(read(Items(4, lambda index: seen.append(index) or index), 2)) == [0, 1, 2, 3]
    assert seen == []


def test_persistent_workers_keep_their_caches_and_ignore_changes():
    cache = {}
    source = Items(4, lambda i: (source.label, cache.setdefault("first", random.random())))
    source.label = 1
    with Loader(source, 2, shuffle=True, workers=1, persistent=True) as loader:
        first = list(loader)
        source.label, source.length = 2, 2
        later = list(loader) + list(loader)
        assert len(loader) == 2
    assert {tuple(map(tuple, batch)) for batch in first + later} == {tuple(map(tuple, first[0]))}


@pytest.mark.parametrize("kind", ["indexed", "function"])
def test_persistent_workers_give_the_same_passes(kind):
    def draw(index):
        return index + np.random.rand()

    source = Items(50, draw) if kind == "indexed" else lambda i, n: map(draw, range(i, 50, n))

    def run(**options):
        with Loader(source, 4, shuffle=kind == "indexed", seed=1, **options) as loader:
            epochs, looking = [flat(loader), flat(loader)], iter(loader)
            epochs += [next(looking).tolist(), flat(loader), flat(looking)]
            loader.set_epoch(1)
            return [*epochs, flat(loader), loader.state_dict()]

    assert run(workers=3, persistent=True) == run(workers=0)


def test_an_open_file_is_read_at_the_right_places(tmp_path, workers):
    lines = [f"café {'é' * (n % 7)} {n}" for n in range(3000)]
    (tmp_path / "corpus").write_text("\n".join(lines), "utf-8")
    with open(tmp_path / "corpus", encoding="utf-8") as file:
        starts = [0, *(file.tell() for _ in iter(file.readline, ""))]

        def line(index):
            file.seek(starts[index])
            return file.readline().rstrip("\n")

        got = flat(read(Items(len(lines), line), 7, shuffle=True, workers=workers))
    assert sorted(got) == sorted(lines)


def test_a_mapped_file_that_has_been_replaced_gives_the_mapped_data(tmp_path, workers):
    np.save(tmp_path / "x.npy", np.arange(3))
    np.save(tmp_path / "new.npy", np.arange(3) + 100)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    os.replace(tmp_path / "new.npy", tmp_path / "x.npy")
    assert flat(read(mapped, 2, workers=workers)) == [0, 1, 2]


def test_worker_init_runs_in_each_worker_and_its_generators_are_seeded():
    state = {}

    def start(number):
        state.update(number=number, rng=np.random.default_rng(0))

    def run(workers):
        source = Items(30, lambda _: (state["number"], state["rng"].random()))
        return np.array(read(source, seed=0, workers=workers, worker_init=start)).T

    (numbers, draws), (_, alone) = run(3), run(1)
    assert (set(numbers) <= {0, 1, 2}, draws.tolist(), state) == (True, alone.tolist(), {})
    with pytest.raises(ZeroDivisionError, match="worker_init"):
        read([1], worker_init=lambda number: 1 // 0)
