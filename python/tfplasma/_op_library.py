"""Finds or builds the op library that fits the installed TensorFlow.

TensorFlow has no stable C++ ABI: another version's library may load and then crash. So the file
`tensorflow_version` beside each library says what it is for, to this module and to go/graph.
"""

import hashlib
import platform
import tempfile
from pathlib import Path
from types import ModuleType

from tfplasma import _cache, _compiler

_PACKAGE = Path(__file__).absolute().parent
SHIPPED = _PACKAGE / "_ops" / "libtfplasma_ops.so"


def _version_file(library: Path) -> Path:
    return library.with_name("tensorflow_version")


def shipped_version() -> str | None:
    """Return the TensorFlow that the shipped library is for. An install from source has none."""
    return _version_file(SHIPPED).read_text() if SHIPPED.exists() else None


def load(tf: ModuleType, may_compile: bool) -> tuple[ModuleType, Path]:
    """Load the library into TensorFlow, and return its ops and its path."""
    built_for = shipped_version()
    if built_for is None:
        misfit = f"no op library was shipped for TensorFlow {tf.__version__}"
    elif built_for != tf.__version__:
        misfit = f"the op library is for TensorFlow {built_for}, but this is {tf.__version__}"
    else:
        try:
            return tf.load_op_library(str(SHIPPED)), SHIPPED
        except tf.errors.NotFoundError as error:  # The linker refused it, before any of it ran.
            misfit = f"the op library is for another build of TensorFlow {built_for} ({error})"

    library = _cache.entry(_fingerprint(tf)) / SHIPPED.name
    if not library.parent.exists():
        if not may_compile:
            raise ImportError(f"tfplasma: {misfit}; build_plasma_tensorflow_op() compiles one")
        _compiler.report(f"{misfit}; compiling one, just this once, into {library.parent}")
        try:
            _cache.ensure(library.parent, lambda folder: _compile(tf, folder / library.name))
        except _compiler.BuildError as error:
            raise ImportError(f"tfplasma: {misfit}, and compiling one failed: {error}") from None
    try:
        return tf.load_op_library(str(library)), library
    except tf.errors.NotFoundError as error:
        raise ImportError(
            f"tfplasma: the op library that was compiled here does not load ({error}): "
            f"delete {library.parent} to compile it again"
        ) from None


def _source_root() -> Path:
    shipped = _PACKAGE / "_sources"
    return shipped if shipped.exists() else Path(__file__).resolve().parents[2]  # A checkout.


def _fingerprint(tf: ModuleType) -> str:
    """Name what a library depends on, but no path, so that environments share it."""
    framework = Path(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2")
    facts = [
        tf.__git_version__,
        tf.__compiler_version__,
        framework.stat().st_size,  # Tells builds of one version apart.
        [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")],
        _compiler.FLAGS,
        platform.machine(),
        platform.libc_ver(),  # Machines may share a home.
    ]
    digest = hashlib.sha256(repr(facts).encode())
    for path in _compiler.files_in(_source_root(), _compiler.OP_FOLDERS):
        digest.update(path.read_bytes())
    return f"tensorflow-{tf.__version__}-{digest.hexdigest()[:16]}"


def _compile(tf: ModuleType, library: Path) -> None:
    root = _source_root()
    flags = ["-w", *tf.sysconfig.get_compile_flags()]
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        compiler = _compiler.Compiler(root, Path(scratch))
        sources = _compiler.sources_in(root, _compiler.OP_FOLDERS)
        objects = compiler.compile(dict.fromkeys(sources, flags))
        exports = f"-Wl,--version-script={root / 'ops/exports.lds'}"
        compiler.link(objects, [exports, *tf.sysconfig.get_link_flags()], library)
    _version_file(library).write_text(tf.__version__)
