"""Macros for Go packages and their tests. The dependencies come from the imports in the Go files."""

load("@go_imports//:packages.bzl", "PACKAGES")
load("@io_bazel_rules_go//go:def.bzl", "go_binary", "go_library", "go_test")
load(":checked_test.bzl", "checked_test")

_MODULE = "github.com/tfplasma/tfplasma/"
_INTERNAL = "go/internal/"

def _internal_name(folder):
    return folder.removeprefix(_INTERNAL).replace("/", "_")

def _label(path):
    if not path.startswith(_MODULE):
        return "@go_deps//:" + path
    folder = path.removeprefix(_MODULE)
    return "//" + folder if PACKAGES[folder][2] else "//go/internal:" + _internal_name(folder)

def go_package(
        name,
        subfolder = "",
        binary = False,
        tensorflow = False,
        library_arguments = {},
        visibility = ["//:__subpackages__"],
        **test_arguments):
    """Builds the Go files of a folder, and `<name>_test` if it has tests.

    Args:
      name: the folder's name.
      subfolder: where the files are, with a final slash, if they are not beside the BUILD file.
      binary: whether it is a command.
      tensorflow: whether it links TensorFlow, which needs cgo. Its tests then run under the race detector.
      library_arguments: passed to go_library.
      visibility: the visibility of the library or command.
      **test_arguments: passed to go_test.
    """
    folder = (native.package_name() + "/" + subfolder).removesuffix("/")
    deps, test_deps = [
        sorted({_label(path): None for path in paths if path != _MODULE + folder})
        for paths in PACKAGES[folder][:2]
    ]
    tests = native.glob([subfolder + "*_test.go"], allow_empty = True)
    sources = [subfolder + "*." + suffix for suffix in ["go", "s", "c", "cc", "h"]]
    library = name + "_lib" if binary else name
    go_library(
        name = library,
        srcs = native.glob(sources, exclude = tests, allow_empty = True),
        importpath = _MODULE + folder,
        deps = deps,
        visibility = None if binary else visibility,
        **library_arguments
    )
    if binary:
        # The tag keeps a cgo command out of `//...`, which would otherwise compile go/tf a second time for it.
        with_cgo = {"pure": "off", "tags": ["manual"]} if tensorflow else {}
        go_binary(name = name, embed = [library], visibility = visibility, **with_cgo)
    if tests and tensorflow:
        # Tests inside the package would compile its cgo code again, so these must be in package <name>_test.
        go_test(
            name = name + "_test_binary",
            srcs = tests,
            embedsrcs = test_arguments.pop("embedsrcs", []),
            deps = test_deps + [library],
            tags = ["manual"],
        )
        checked_test(name = name + "_test", test = name + "_test_binary", **test_arguments)
    elif tests:
        go_test(name = name + "_test", srcs = tests, embed = [library], deps = test_deps, **test_arguments)

# buildifier: disable=unnamed-macro
def internal_packages(exclude):
    """Builds each package under go/internal that has no BUILD file. For store/queues, the target is store_queues.

    Args:
      exclude: the folders to leave out.
    """
    for folder, (_, _, has_build_file) in PACKAGES.items():
        subfolder = folder.removeprefix(_INTERNAL)
        if folder.startswith(_INTERNAL) and not has_build_file and subfolder not in exclude:
            data = native.glob([subfolder + "/testdata/**"], allow_empty = True)
            go_package(_internal_name(folder), subfolder + "/", data = data, rundir = folder if data else None)
