"""How the recordings write bytes as text.

Words are separated by spaces. `0a0b` is hexadecimal, and `0a0b*3` repeats it three times.
`<name:8>` is eight bytes that differ from run to run, but are the same wherever that name appears.
`<:8>` is any eight bytes.
"""

import re

_REPEATS = re.compile(rb"(.{1,40}?)\1{15,}", re.DOTALL)
_VARIABLE = re.compile(r"<(\w*):(\d+)>")


def write(data, variables=None):
    """Returns the words for these bytes. `variables` maps names to the bytes they stand for."""
    for name, value in (variables or {}).items():
        before, found, after = data.partition(value)
        if found:
            word = f"<{name}:{len(value)}>"
            return f"{write(before, variables)} {word} {write(after, variables)}".strip()
    if repeat := _REPEATS.search(data):
        word = f"{repeat[1].hex()}*{len(repeat[0]) // len(repeat[1])}"
        return f"{data[: repeat.start()].hex()} {word} {write(data[repeat.end() :])}".strip()
    return data.hex()


def read(words, variables=None, actual=b""):
    """Returns the bytes of the words.

    A variable with no value yet takes the bytes at its place in `actual`, and joins `variables`.
    """
    data = b""
    for word in words.split():
        if variable := _VARIABLE.fullmatch(word):
            found = actual[len(data) :][: int(variable[2])].ljust(int(variable[2]), b"?")
            data += variables.setdefault(variable[1], found) if variable[1] else found
        else:
            digits, _, count = word.partition("*")
            data += bytes.fromhex(digits) * int(count or 1)
    return data
