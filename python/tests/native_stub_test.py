"""_native.pyi says what the extension module has.

mypy's stubtest cannot see the signatures of nanobind's functions, so this reads them from nanobind.
"""

import ast
import re
from pathlib import Path

import pytest

import tfplasma
from tfplasma import _native

STUB = ast.parse(Path(tfplasma.__file__).with_name("_native.pyi").read_text())
SCOPES = {
    "_native": (STUB, _native),
    **{
        node.name: (node, getattr(_native, node.name, None))
        for node in STUB.body
        if isinstance(node, ast.ClassDef)
    },
}
every_scope = pytest.mark.parametrize(("stub", "runtime"), SCOPES.values(), ids=SCOPES)

# nanobind names these types exactly. For the others the stub is more precise than it can be.
BASE_TYPES = {"Address": "bytes", "Selector": "bytes"}  # Only a type checker tells these apart.
SIMPLE_TYPES = {"None", "bool", "bytes", "float", "int", "str"}


def is_public(name):
    return not name.startswith("_")


def declared_names(stub):
    """Returns the functions, classes and variables of the stub, but not its type aliases."""
    for node in stub.body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.AnnAssign) and node.value is None:
            yield node.target.id


def runtime_definitions(function):
    """Returns the syntax tree of each overload. nanobind writes a default value as `\\0`."""
    signatures = [re.sub(r"\\=?\d+", "...", text) for text, _, _ in function.__nb_signature__]
    return [ast.parse(f"{signature}: ...").body[0] for signature in signatures]


def parameters(definition):
    arguments = definition.args
    return [a for a in arguments.posonlyargs + arguments.args if a.arg != "self"]


def calling_convention(definition):
    arguments = definition.args
    return {
        "positional": len(parameters(definition)),
        "keywords": [a.arg for a in arguments.args + arguments.kwonlyargs if a.arg != "self"],
        "defaults": len(arguments.defaults),
        "variadic": (bool(arguments.vararg), bool(arguments.kwarg)),
    }


def annotations(definition):
    nodes = [*(parameter.annotation for parameter in parameters(definition)), definition.returns]
    return [node and ast.unparse(node) for node in nodes]


@every_scope
def test_the_names_are_the_same(stub, runtime):
    assert set(filter(is_public, declared_names(stub))) == set(filter(is_public, vars(runtime)))


@every_scope
def test_the_signatures_agree(stub, runtime):
    for name, function in vars(runtime).items():
        if not hasattr(function, "__nb_signature__"):
            continue
        declared = [n for n in stub.body if isinstance(n, ast.FunctionDef) and n.name == name]
        actual = runtime_definitions(function)
        assert [*map(calling_convention, declared)] == [*map(calling_convention, actual)], name
        for in_stub, at_runtime in zip(declared, actual, strict=True):
            for said, real in zip(annotations(in_stub), annotations(at_runtime), strict=True):
                assert real not in SIMPLE_TYPES or BASE_TYPES.get(said, said) == real, name


def test_nanobind_still_shows_signatures():
    """Without them, the test above would compare nothing."""
    assert annotations(runtime_definitions(_native.Client.contains)[0])[-1] == "bool"
