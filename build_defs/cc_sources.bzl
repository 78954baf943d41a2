"""Which C++ files make up the extension module and the op library.

Bazel loads this file, and python/tfplasma/_compiler.py runs it as Python, so keep it to plain lists.
"""

# Both libraries contain the C++ client and its GPU transfers. Each of these folders has a Bazel target of its own name.
CLIENT_FOLDERS = ["cc/client", "cc/copy", "cc/cuda"]

# These folders are only in the extension module, or only in the op library.
EXTENSION_FOLDERS = ["python/native"]
OP_FOLDERS = ["ops"]

# The op library shares these with the Go binding, whose C++ must lie in its own folder.
OP_HEADERS_IN_GO = ["effects.h", "step_ledger.h"]

# A folder's sources are the files directly in it that match SOURCE_PATTERNS, but not TEST_PATTERNS.
SOURCE_PATTERNS = ["*.cc", "*.h"]
TEST_PATTERNS = ["*_test.cc"]
