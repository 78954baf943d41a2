"""The flags of the sanitized builds, which `make test-peers` runs."""

_QUICK = ["-O1", "-g1", "-UNDEBUG"]

SANITIZERS = {
    "asan": _QUICK + ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "tsan": _QUICK + ["-fsanitize=thread"],
}
