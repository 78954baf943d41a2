"""Compares the package's public names with a release's, by griffe's rules.

Usage: python_surface.py RELEASED TODAY, two folders that each hold the source of `tfplasma`. It
runs in the environment that has griffe, and does not import the package.
"""

import sys

import griffe

# Users get objects of these classes from a method. The classes have no public name or constructor.
_RESULTS = [
    ["PlasmaClient", "staging_area"],
    ["PlasmaClient", "barrier"],
    ["PlasmaClient", "barrier", "take_many"],
    ["tensorflow.Barrier", "take_many"],
]


def _load(folder):
    package = griffe.load("tfplasma", search_paths=[folder], allow_inspection=False)
    # griffe silently skips a name whose definition it cannot find.
    for module in (package, package["tensorflow"]):
        for name in module.exports:
            assert module[name].kind is not griffe.Kind.ALIAS, f"griffe cannot find {name}"
    return package


def _result_class(package, names):
    found = package[names[0]]
    for method in names[1:]:
        found = package.modules_collection[found[method].returns.canonical_path]
    return found


def _is_harmless(breakage):
    """Says whether griffe has reported a change that no user can see."""
    if breakage.kind is griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE:
        return True  # It compares the source of the expression, and not its value.
    if breakage.kind is griffe.BreakageKind.CLASS_REMOVED_BASE:
        return all(base.canonical_path.startswith("tfplasma.") for base in breakage.old_value)
    return False


def _breakages(released, today):
    yield from griffe.find_breaking_changes(released, today)
    for names in _RESULTS:
        classes = _result_class(released, names), _result_class(today, names)
        yield from (b for b in griffe.find_breaking_changes(*classes) if b.obj.name != "__init__")


if __name__ == "__main__":
    found = _breakages(_load(sys.argv[1]), _load(sys.argv[2]))
    problems = {breakage.explain() for breakage in found if not _is_harmless(breakage)}
    sys.exit("\n".join(sorted(problems)) or None)
