"""Today's clients send the requests that a release's clients sent for the same calls."""

import itertools
import re

import clients
import notation
import pytest
import raw_client as raw
from releases import recordings

# The data of these runs to the end of the body, so no field can follow it.
CANNOT_GROW = {str(raw.PUT), str(raw.OFFER)}


def parse(line):
    """Returns a request's kind and body. Each random value becomes the bytes of its name."""
    kind, _, words = line.partition(" ")
    return kind, notation.read(words, {n: n.encode() for n in re.findall(r"<(\w+):", words)})


@pytest.mark.parametrize("capacity", [clients.CAPACITY])
@recordings("recording", "clients/*.txt")
def test_the_client_sends_the_recorded_requests(socket, go_client, recording):
    sent = clients.requests_of(recording.stem, go_client, socket)
    pairs = itertools.zip_longest(sent, recording.read_text().splitlines(), fillvalue="nothing")
    for number, (sent_line, recorded_line) in enumerate(pairs, 1):
        (kind, body), (recorded_kind, recorded) = parse(sent_line), parse(recorded_line)
        if kind not in CANNOT_GROW:
            body = body[: len(recorded)]
        assert (kind, body.hex(" ")) == (recorded_kind, recorded.hex(" ")), f"{recording}:{number}"
