"""Carries to a fresh worker what the trainer has set outside the source itself."""

from __future__ import annotations

import contextlib
import decimal
import importlib
import locale
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfplasma._loader.fetch import reachable
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers import forking, parcel, source_pickler

_PLAIN = (bool, int, float, str, bytes, type(None))


class Surroundings(NamedTuple):
    """What must be in place before anything is imported."""

    path: list[str]
    argv: list[str]
    environment: dict[str, str]
    folder: str

    @staticmethod
    def here() -> Surroundings:
        path = [os.fspath(folder) for folder in sys.path]
        return Surroundings(path, list(sys.argv), dict(os.environ), os.getcwd())

    def apply(self) -> None:
        sys.path[:], sys.argv[:] = self.path, self.argv
        os.environ.clear()
        os.environ.update(forking.workers_environment(self.environment))
        os.chdir(self.folder)
        importlib.invalidate_caches()


class _Setting(NamedTuple):
    """One of a library's settings that changes data. Both functions are given the library."""

    library: str
    default: Any  # A setting that has this value is not worth importing its library for.
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]


def _variable(module: str, name: str, default: Any) -> _Setting:
    return _Setting(module, default, lambda m: getattr(m, name), lambda m, v: setattr(m, name, v))


def _of_keras(name: str, default: Any) -> _Setting:
    return _Setting(
        "keras",
        default,
        lambda keras: getattr(keras.config, name)(),
        lambda keras, value: getattr(keras.config, f"set_{name}")(value),
    )


def _of_jax(name: str, default: Any) -> _Setting:
    return _Setting(
        "jax", default, lambda jax: getattr(jax.config, name), lambda j, v: j.config.update(name, v)
    )


_SETTINGS = (
    _variable("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES", False),
    _variable("PIL.Image", "MAX_IMAGE_PIXELS", 1024**3 // 12),
    _Setting(
        "torch",
        "float32",
        lambda torch: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name)),
    ),
    _of_keras("floatx", "float32"),
    _of_keras("epsilon", 1e-7),
    _of_keras("image_data_format", "channels_last"),
    _Setting(
        "keras",
        "float32",
        lambda keras: keras.config.dtype_policy().name,
        lambda keras, name: keras.config.set_dtype_policy(name),
    ),
    _of_jax("jax_enable_x64", False),
    _of_jax("jax_default_prng_impl", "threefry2x32"),
    _Setting(np.__name__, None, lambda _: np.geterr(), lambda _, errors: np.seterr(**errors)),
    _Setting(
        decimal.__name__, None, lambda _: decimal.getcontext(), lambda _, c: decimal.setcontext(c)
    ),
    _Setting(
        locale.__name__,
        None,
        lambda _: locale.setlocale(locale.LC_ALL),
        lambda _, name: locale.setlocale(locale.LC_ALL, name),
    ),
)


class Settings:
    """The libraries' settings, and the data of the user's modules and classes that a source uses.

    A fresh worker imports those modules anew, and would otherwise see only their first values.

    Attributes:
        libraries: The installed modules that the user's code names.
    """

    def __init__(self, source: Source) -> None:
        recipe = source.recipe
        roots = {"source": source.source, **source.roots(), "start": recipe.worker_init}
        search = reachable.Search(roots, ())
        self.libraries: set[str] = set()
        self._values = [
            (i, s.get(sys.modules[s.library]))
            for i, s in enumerate(_SETTINGS)
            if s.library in sys.modules
        ]
        self._values = [(i, value) for i, value in self._values if value != _SETTINGS[i].default]
        self._attributes: list[tuple[Any, str, Any]] = []
        modules = {reachable.module_of(code) for code in search.code}
        for module in (sys.modules[name] for name in modules if name in sys.modules):
            self._note_module(module, search.names)
        for cls in search.code:
            if isinstance(cls, type) and _is_imported_anew(cls.__module__):
                self._note(cls, _class_data(cls))

    def _note_module(self, module: types.ModuleType, names: set[str]) -> None:
        if not reachable.is_users(module.__name__):
            self.libraries.add(module.__name__)
        elif _is_imported_anew(module.__name__):
            variables = [(n, v) for n, v in list(vars(module).items()) if not n.startswith("__")]
            self._note(module, ((n, v) for n, v in variables if n in names or _is_plain(v)))
            imported = [v.__name__ for _, v in variables if isinstance(v, types.ModuleType)]
            self.libraries.update(name for name in imported if not reachable.is_users(name))

    def _note(self, owner: Any, attributes: Iterator[tuple[str, Any]]) -> None:
        # What cannot be pickled stays as the worker's own import makes it.
        self._attributes += [(owner, n, v) for n, v in attributes if parcel.can_pack(v)]

    def apply(self) -> None:
        """Make the settings in this process."""
        for i, value in self._values:
            _SETTINGS[i].set(importlib.import_module(_SETTINGS[i].library), value)
        for owner, name, value in self._attributes:
            with contextlib.suppress(AttributeError, TypeError):  # An enum's members are fixed.
                setattr(owner, name, value)


def _is_imported_anew(module_name: str) -> bool:
    """Return False for an installed module, and for one whose classes are pickled whole."""
    return reachable.is_users(module_name) and source_pickler.is_found_by_name(module_name)


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, value.values()))
    return (
        all(map(_is_plain, value)) if type(value) in (list, tuple, set) else type(value) in _PLAIN
    )


def _class_data(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield a class's data, and the methods that were put into it from another module."""
    for name, value in reachable.class_attributes(cls).items():
        if isinstance(value, types.FunctionType):
            if value.__module__ != cls.__module__ and reachable.is_users(value.__module__):
                yield name, value
        elif not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__"):
            yield name, value
