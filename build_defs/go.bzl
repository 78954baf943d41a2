"""One macro for a Go package and its tests."""

load("@io_bazel_rules_go//go:def.bzl", "go_binary", "go_library", "go_test")
load(":checked_test.bzl", "checked_test")

def _label(dependency):
    return dependency if dependency.startswith("//") else "@go_deps//:" + dependency

def go_package(
        name,
        deps = [],
        test_deps = [],
        binary = False,
        tensorflow = False,
        library_arguments = {},
        visibility = ["//:__subpackages__"],
        **test_arguments):
    """Builds the Go files of this directory, and `<name>_test` if it has tests.

    Args:
      name: the directory's name.
      deps: labels of our packages, and import paths of others.
      test_deps: like `deps`, for what only the tests import.
      binary: whether it is a command.
      tensorflow: whether it links TensorFlow, which needs cgo. Its tests then run under the race detector.
      library_arguments: passed to go_library.
      visibility: the visibility of the library or command.
      **test_arguments: passed to go_test.
    """
    library = name + "_lib" if binary else name
    go_library(
        name = library,
        srcs = native.glob(["*.go", "*.s", "*.c", "*.cc", "*.h"], exclude = ["*_test.go"], allow_empty = True),
        importpath = "github.com/tfplasma/tfplasma/" + native.package_name(),
        deps = [_label(dependency) for dependency in deps],
        visibility = None if binary else visibility,
        **library_arguments
    )
    if binary:
        # The tag keeps a cgo command out of `//...`, which would otherwise compile go/tf a second time for it.
        with_cgo = {"pure": "off", "tags": ["manual"]} if tensorflow else {}
        go_binary(name = name, embed = [library], visibility = visibility, **with_cgo)
    tests = native.glob(["*_test.go"], allow_empty = True)
    if not tests:
        return
    test_deps = [_label(dependency) for dependency in test_deps]
    if tensorflow:
        # Tests inside the package would compile its cgo code again, so these must be in package <name>_test.
        go_test(
            name = name + "_test_binary",
            srcs = tests,
            embedsrcs = test_arguments.pop("embedsrcs", []),
            deps = test_deps + [library] + [_label(dependency) for dependency in deps],
            tags = ["manual"],
        )
        checked_test(name = name + "_test", test = name + "_test_binary", **test_arguments)
    else:
        go_test(name = name + "_test", srcs = tests, embed = [library], deps = test_deps, **test_arguments)
