"""Graphs and SavedModels cross between Go and Python, from a module outside the checkout."""

import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import data_flow_ops

import tfplasma as plasma
from helpers import ROOT
from tfplasma.tensorflow import StagingArea


@pytest.fixture(scope="module")
def in_module(tmp_path_factory):
    """Returns a function that gives Popen's arguments for a shell command in a user's module."""
    module = tmp_path_factory.mktemp("module")
    shutil.copytree(ROOT / "tests/peers/gosession", module / "gosession")
    shutil.copy(ROOT / "go.sum", module)
    setup = f"""
        go mod init example.com/user
        go mod edit -replace github.com/tfplasma/tfplasma={shlex.quote(str(ROOT))}
        go mod edit -require github.com/tfplasma/tfplasma@v0.0.0
        go mod tidy
    """
    subprocess.run(["sh", "-ec", setup], cwd=module, check=True)
    go_env = f'eval "$({shlex.quote(sys.executable)} -m tfplasma go-env)"'
    return lambda command: {"args": ["sh", "-ec", f"{go_env}; {command}"], "cwd": module}


@pytest.fixture(scope="module")
def gosession(in_module):
    build = in_module("go build -o peer ./gosession")
    subprocess.run(**build, check=True)
    return lambda arguments: subprocess.run(
        **in_module(arguments), capture_output=True, timeout=120
    )


def exported(gosession, home):
    return tf.compat.v1.GraphDef.FromString(gosession(f"./peer export {home}").stdout)


@pytest.mark.parametrize("home", ["session", "store"])
def test_python_runs_a_graph_that_go_built(gosession, client, default_store, home):
    plasma.build_plasma_tensorflow_op()
    ours = "Plasma" if home == "store" else ""
    source, result = client.put(np.float32([[1, 2]])), plasma.ObjectID.from_random()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(exported(gosession, home), name="")
        session.run("prefetch/Stage", {"prefetch/Placeholder:0": source.binary()})
        session.run(f"put/{ours}Stage")
        assert client.staging_area("area").size() == (home == "store")
        session.run(f"insert/{ours}BarrierInsertMany")
        session.run("TensorToPlasma", {"Placeholder:0": result.binary()})
    assert [array.tolist() for array in client.get_arrays(result)] == [[b"key"], [[-1, -2]]]


def test_the_session_home_has_the_nodes_of_tensorflows_classes(gosession):
    with tf.Graph().as_default() as graph:
        area = data_flow_ops.StagingArea([tf.float32], shared_name="area", capacity=3)
        area.put([tf.constant(1.0)]), area.get(), area.peek(0), area.size(), area.clear()
        barrier = data_flow_ops.Barrier([tf.float32], [[2]], shared_name="barrier")
        barrier.insert_many(0, ["key"], [[1.0, 2.0]]), barrier.take_many(1, True), barrier.close()
        barrier.ready_size(), barrier.incomplete_size()

    def nodes(graph_def):
        return {
            node.op: {name: value for name, value in node.attr.items() if name != "_class"}
            for node in graph_def.node
            if ("tage" in node.op or "Barrier" in node.op) and "prefetch" not in node.name
        }

    assert len(nodes(graph.as_graph_def())) == 11
    assert nodes(exported(gosession, "session")) == nodes(graph.as_graph_def())


def test_go_runs_a_saved_model_that_holds_our_ops(gosession, client, default_store, tmp_path):
    plasma.build_plasma_tensorflow_op()
    model, log = tf.Module(), StagingArea([tf.float32], shared_name="log")
    model.scale = tf.Variable(3.0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def serve(object_id):
        scaled = model.scale * plasma.tf_plasma_op.plasma_to_tensor(object_id, tf.float32)
        log.put([scaled])
        return {"scaled": scaled}

    tf.saved_model.save(model, tmp_path, serve)
    source = client.put(np.float32([1, 2]))
    assert gosession(f"./peer run {tmp_path} {source.binary().hex()}").stdout == b"[3 6]\n"
    assert log.get()[0].numpy().tolist() == [3, 6]


def test_a_missing_library_says_what_to_do(gosession):
    finished = gosession("unset TFPLASMA_OP_LIBRARY; ./peer export store")
    assert finished.returncode == 1
    assert b"python -m tfplasma go-env" in finished.stderr
