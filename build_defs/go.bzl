"""One macro for a Go package and its tests."""

load("@io_bazel_rules_go//go:def.bzl", "go_binary", "go_library", "go_test")

def _label(dependency):
    return dependency if dependency.startswith("//") else "@go_deps//:" + dependency

def go_package(name, deps = [], test_deps = [], binary = False, visibility = ["//:__subpackages__"], **test_arguments):
    """Builds the Go files of this directory, and `<name>_test` if it has tests.

    Args:
      name: the directory's name.
      deps: labels of our packages, and import paths of others.
      test_deps: what only the tests import.
      binary: whether it is a command.
      visibility: that of the library or command.
      **test_arguments: passed to go_test.
    """
    library = name + "_lib" if binary else name
    go_library(
        name = library,
        srcs = native.glob(["*.go", "*.s"], exclude = ["*_test.go"], allow_empty = True),
        importpath = "github.com/tfplasma/tfplasma/" + native.package_name(),
        deps = [_label(dependency) for dependency in deps],
        visibility = None if binary else visibility,
    )
    if binary:
        go_binary(name = name, embed = [library], visibility = visibility)
    tests = native.glob(["*_test.go"], allow_empty = True)
    if tests:
        go_test(
            name = name + "_test",
            srcs = tests,
            embed = [library],
            deps = [_label(dependency) for dependency in test_deps],
            **test_arguments
        )
