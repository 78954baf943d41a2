"""Today's store answers a release's requests as that release's store did."""

import json

import notation
import pytest
import raw_client as raw
import store_script
from releases import recordings


def assert_has_fields(got, want, where="the report"):
    if isinstance(want, dict):
        assert want.keys() <= got.keys(), where
        for name in want:
            assert_has_fields(got[name], want[name], f"{where}.{name}")
    elif isinstance(want, list):
        assert len(got) == len(want), where
        for got_item, want_item in zip(got, want, strict=True):
            assert_has_fields(got_item, want_item, where)
    elif want is not None:
        assert (got, type(got)) == (want, type(want)), where


class Player:
    """One connection. It has a method for each step that store_script.py describes."""

    def __init__(self, socket, variables):
        self._socket, self._variables = socket, variables

    def _expect(self, got, words):
        assert got.hex(" ") == notation.read(" ".join(words), self._variables, got).hex(" ")

    def _receive(self, number, code):
        got_number, got_code, body = self._connection.receive()
        assert (got_number, got_code) == (int(number), int(code)), body
        return body

    def connect(self, version, *words):
        self._connection = raw.Connection(self._socket, int(version))
        self._expect(self._connection.welcome, words)

    def send(self, number, kind, *words):
        body = notation.read(" ".join(words), self._variables)
        self._connection.send(int(number), int(kind), body)

    def reply(self, number, *words):
        self._expect(self._receive(number, 0), words)

    def text(self, number, code):
        assert self._receive(number, code).decode()

    def json(self, number, *words):
        assert_has_fields(json.loads(self._receive(number, 0)), json.loads(" ".join(words)))

    def write(self, offset, *words):
        data = notation.read(" ".join(words))
        self._connection.memory[int(offset) : int(offset) + len(data)] = data

    def read(self, offset, *words):
        size = len(notation.read(" ".join(words)))
        self._expect(self._connection.memory[int(offset) : int(offset) + size], words)

    def close(self):
        self._connection.close()


@pytest.mark.parametrize("capacity", [store_script.CAPACITY])
@recordings("transcript", "store/*.txt")
def test_the_store_replies_as_recorded(socket, transcript):
    variables = store_script.known_variables()
    players = {name: Player(socket, variables) for name in "ab"}
    for number, line in enumerate(transcript.read_text().splitlines(), 1):
        name, step, *fields = line.split()
        try:
            getattr(players[name], step)(*fields)
        except Exception as error:
            error.add_note(f"at {transcript}:{number}")
            raise


@pytest.mark.parametrize("version", [1, 2])
@recordings("folder", "store")
def test_every_kind_of_request_is_recorded(folder, version):
    transcripts = [path.read_text() for path in folder.glob(f"*.v{version}.txt")]
    steps = [line.split() for transcript in transcripts for line in transcript.splitlines()]
    assert {int(step[3]) for step in steps if step[1] == "send"} >= set(raw.KINDS)
