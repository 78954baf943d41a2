"""Runs the programs whose requests are recorded."""

import sys

import releases
import wiretap

CAPACITY = 16 << 20


def requests_of(language, go_client, socket):
    """Returns the lines of wiretap.py for the program in "go" or in "python"."""

    def run_client(tapped):
        if language == "go":
            releases.run(go_client, tapped, "calls")
        else:
            releases.run(sys.executable, releases.HERE / "python_client.py", tapped)

    return wiretap.requests_of(run_client, socket)
