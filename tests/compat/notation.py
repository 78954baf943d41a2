"""How the recordings write bytes: words such as `0a0b` in hexadecimal, or `0a0b*3` to repeat."""

import re

_REPEATS = re.compile(rb"(.{1,40}?)\1{15,}", re.DOTALL)


def write(data):
    if repeat := _REPEATS.search(data):
        word = f"{repeat[1].hex()}*{len(repeat[0]) // len(repeat[1])}"
        return f"{data[: repeat.start()].hex()} {word} {write(data[repeat.end() :])}".strip()
    return data.hex()


def read(words):
    parts = (word.partition("*") for word in words.split())
    return b"".join(bytes.fromhex(digits) * int(count or 1) for digits, _, count in parts)
