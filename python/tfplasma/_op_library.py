"""Finds or builds the op library that fits the installed TensorFlow.

TensorFlow has no stable C++ ABI, so a library built for another version may load and then crash.
A file named `tensorflow_version` beside each library holds the version that it was built for. This
module and go/graph read that file before they load the library.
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
    """Return the TensorFlow version that the package's own op library was built for.

    It is None after an install from source, which comes with no op library.
    """
    return _version_file(SHIPPED).read_text() if SHIPPED.exists() else None


def load(tf: ModuleType, may_compile: bool) -> tuple[ModuleType, Path]:
    """Load the package's own op library if it fits this TensorFlow, or else one from the cache.

    Args:
        tf: The `tensorflow` module.
        may_compile: Whether to compile a library into the cache if there is none.

    Returns:
        The module of ops, and the path of the library.

    Raises:
        ImportError: No library fits, or compiling or loading one failed.
    """
    built_for = shipped_version()
    if built_for is None:
        misfit = f"no op library was shipped for TensorFlow {tf.__version__}"
    elif built_for != tf.__version__:
        misfit = f"the op library is for TensorFlow {built_for}, but this is {tf.__version__}"
    else:
        try:
            return tf.load_op_library(str(SHIPPED)), SHIPPED
        except tf.errors.NotFoundError as error:
            # The dynamic linker refused the library before running any of it, so another can load.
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
    """Return where the C++ sources are: in an installed package, or else in the checkout."""
    shipped = _PACKAGE / "_sources"
    return shipped if shipped.exists() else Path(__file__).resolve().parents[2]


def _fingerprint(tf: ModuleType) -> str:
    """Return a cache entry's name, which changes with anything that the library depends on.

    No path goes into it, so virtual environments with the same TensorFlow share one entry.
    """
    framework = Path(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2")
    facts = [
        tf.__git_version__,
        tf.__compiler_version__,
        framework.stat().st_size,  # This tells different builds of one version apart.
        [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")],
        _compiler.FLAGS,
        platform.machine(),
        platform.libc_ver(),  # Different machines may share one home folder.
    ]
    digest = hashlib.sha256(repr(facts).encode())
    for path in _compiler.Sources(_source_root()).for_op_library:
        digest.update(path.read_bytes())
    return f"tensorflow-{tf.__version__}-{digest.hexdigest()[:16]}"


def _compile(tf: ModuleType, library: Path) -> None:
    root = _source_root()
    flags = ["-w", *tf.sysconfig.get_compile_flags()]
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        compiler = _compiler.Compiler(root, Path(scratch))
        sources = _compiler.Sources(root)
        files = compiler.together([*sources.ops, *sources.client])
        objects = compiler.compile(dict.fromkeys(files, flags))
        exports = f"-Wl,--version-script={sources.op_exports}"
        compiler.link(objects, [exports, *tf.sysconfig.get_link_flags()], library)
    _version_file(library).write_text(tf.__version__)
