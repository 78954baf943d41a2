"""Compiler flags and source lists for the project's own C++."""

load(":cc_sources.bzl", "CLIENT_FOLDERS", "EXTENSION_FOLDERS", "OP_FOLDERS", "SOURCE_PATTERNS", "TEST_PATTERNS")

# A workspace that depends on tfplasma may have another compiler or TensorFlow. Their warnings must not fail its build.
_IS_DEPENDENCY = bool(Label("//:WORKSPACE").workspace_name)

COPTS = [
    "-Wall",
    "-Wextra",
    "-Wno-error" if _IS_DEPENDENCY else "-Werror",
    "-Wshadow",
    # The op library and the extension module each contain the client. Hidden symbols keep the two copies apart.
    "-fvisibility=hidden",
]

# The extension module and the op library both depend on these targets.
CLIENT_DEPS = ["//" + folder for folder in CLIENT_FOLDERS]

def static_library(name, copts = [], **kwargs):
    """A cc_library with the project's flags, which is linked into whatever depends on it."""
    native.cc_library(name = name, copts = COPTS + copts, linkstatic = True, **kwargs)

def unit_test(name, srcs = [], copts = [], starts_store = False, env = {}, deps = [], **kwargs):
    """A cc_test of `<name>.cc` or srcs, with the project's flags. With starts_store it can use store_fixture.h."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = COPTS + copts,
        data = ["//go/cmd/tfplasma"] if starts_store else [],
        env = env | ({"TFPLASMA_COMMAND": "$(rootpath //go/cmd/tfplasma)"} if starts_store else {}),
        deps = deps + (["//cc/client:store_fixture"] if starts_store else []),
        **kwargs
    )

def cc_sources(exclude = []):
    """Lists the C++ files of the calling package, as a build without Bazel finds them.

    It fails if cc_sources.bzl does not name the package.

    Args:
      exclude: patterns of files to leave out, because the caller lists them elsewhere.

    Returns:
      The names of the sources and headers.
    """
    if native.package_name() not in CLIENT_FOLDERS + EXTENSION_FOLDERS + OP_FOLDERS:
        fail("add %s to build_defs/cc_sources.bzl, so that builds without Bazel compile it" % native.package_name())
    return native.glob(SOURCE_PATTERNS, exclude = TEST_PATTERNS + exclude)

def cc_together(name):
    """Generates one file that includes all the C++ sources of the calling package.

    Headers, and TensorFlow's most of all, take far longer to compile than our code. This way they are compiled once.
    The sources' private names must therefore differ.

    Args:
      name: the name of the generated file.

    Returns:
      The sources, for the `textual_hdrs` of the rule that compiles the file.
    """
    sources = cc_sources(exclude = ["*.h"])
    native.genrule(
        name = name + "_rule",
        outs = [name],
        cmd = """printf '#include "{}/%s"\\n' {} > $@""".format(native.package_name(), " ".join(sources)),
    )
    return sources
