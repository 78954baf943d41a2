"""Compiler flags for the project's own C++."""

# A dependent workspace may have another compiler or TensorFlow, whose warnings must not stop it.
_IS_DEPENDENCY = bool(Label("//:WORKSPACE").workspace_name)

COPTS = [
    "-Wall",
    "-Wextra",
    "-Wno-error" if _IS_DEPENDENCY else "-Werror",
    "-Wshadow",
    # The op library and the Python module each have a copy of the client, which must not mix.
    "-fvisibility=hidden",
]
