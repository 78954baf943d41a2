"""Compiler flags for the project's own C++."""

COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wshadow",
    # The op library and the Python module each have a copy of the client, which must not mix.
    "-fvisibility=hidden",
]
