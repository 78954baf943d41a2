"""Records a release into tests/compat/recorded/NAME. `make record-release` runs it.

Usage: record.py NAME. The release is the built checkout from which `tfplasma` is imported.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import graphs
import layouts
import releases
from google.protobuf import text_format

import tfplasma as plasma

TREE = Path(plasma.__file__).resolve().parents[2]


def record_layouts(folder, go_client):
    """Records what each client stores. Go orders the fields of Arrow's header in its own way."""
    for name in layouts.VALUES:
        grouping = layouts.grouping_of(name)
        # In a new store, the padding between tensors holds nothing of earlier objects.
        with plasma.start_plasma_store(1 << 20) as (socket, _):
            client = plasma.connect(socket)
            layouts.put(client, name)
            layouts.save(folder / "python", name, *layouts.stored_bytes(client, name))
            if grouping in layouts.COPIED_GROUPINGS:
                releases.run(go_client, socket, grouping, name, "copy")
                layouts.save(folder / "go", name, *layouts.stored_bytes(client, "copy"))


def record_python_source(file):
    with zipfile.ZipFile(file, "w") as archive:
        for path in sorted((TREE / "python/tfplasma").rglob("*.py")):
            entry = zipfile.ZipInfo(str(path.relative_to(TREE / "python")))
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def record(folder, go_client):
    for part in ("layouts/go", "layouts/python", "go"):
        (folder / part).mkdir(parents=True)
    record_layouts(folder / "layouts", go_client)
    (folder / "ops.pbtxt").write_text(text_format.MessageToString(graphs.definitions()))
    graphs.save(folder)
    record_python_source(folder / "python.zip")
    releases.apidiff("record", TREE, folder / "go")


if __name__ == "__main__":
    target = releases.RECORDED / sys.argv[1]
    if target.exists():
        sys.exit(f"{target} exists: a recording is never changed, so choose another name")
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch, "release"), releases.build_go_client(TREE, Path(scratch)))
        shutil.copytree(Path(scratch, "release"), target)
