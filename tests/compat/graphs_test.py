"""Graphs that a release saved still run, and its op definitions still hold."""

import graphs
import pytest
import tensorflow as tf
from google.protobuf import text_format
from releases import HERE, recordings, run
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2

import tfplasma as plasma

X = [1.0, 2.0]
RESULTS = {
    "flat": [1, 2, 2, 4],
    "second": [2, 4],
    "size": 3,
    "peeked": [4, 8],
    "got": [3, 6],
    "rest": [9, 18],
    "incomplete": 2,
    "keys": [b"k", b"l"],
    "first": [1, 2],
    "other": [10, 20],
}


def read_definitions(path):
    return text_format.Parse(path.read_text(), op_def_pb2.OpList())


def assert_holds_every_op(graph, release):
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    every_op = {op.name for op in read_definitions(release / "ops.pbtxt").op}
    assert {node.op for node in nodes} >= every_op > set()


def assert_used_the_shared_area(client):
    with pytest.raises(plasma.OutOfRange):  # The graph has closed it. A new area would time out.
        client.staging_area("area").get(timeout_ms=0)


@pytest.mark.usefixtures("default_store")
@recordings("folder", "saved_model")
def test_the_saved_model_runs(client, folder):
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    assert_holds_every_op(saved.meta_graphs[0].graph_def, folder.parent)
    results = tf.saved_model.load(str(folder)).signatures["serving_default"](x=tf.constant(X))
    assert {name: tensor.numpy().tolist() for name, tensor in results.items()} == RESULTS
    assert_used_the_shared_area(client)


@pytest.mark.usefixtures("default_store")
@recordings("file", "graph.pb")
def test_the_graph_runs_in_a_session(client, file):
    graph = tf.compat.v1.GraphDef.FromString(file.read_bytes())
    assert_holds_every_op(graph, file.parent)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        results = session.run({name: f"{name}:0" for name in RESULTS}, {"x:0": X})
    assert {name: array.tolist() for name, array in results.items()} == RESULTS
    assert_used_the_shared_area(client)


@pytest.fixture(scope="session")
def op_rules(tmp_path_factory):
    program = tmp_path_factory.mktemp("op_rules") / "op_rules"
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    rpath = f"-Wl,-rpath,{tf.sysconfig.get_lib()}"
    run("g++", "-w", "-DNDEBUG", HERE / "op_rules.cc", *flags, rpath, "-o", program)
    return program


@recordings("file", "ops.pbtxt")
def test_the_definitions_pass_tensorflows_rules(op_rules, file, tmp_path):
    (tmp_path / "released").write_bytes(read_definitions(file).SerializeToString())
    (tmp_path / "today").write_bytes(graphs.definitions().SerializeToString())
    run(op_rules, tmp_path / "released", tmp_path / "today")


@recordings("file", "ops.pbtxt")
def test_the_definitions_keep_their_python_signatures(file):
    """TensorFlow's rules are for graphs. Callers also rely on the names and order of arguments."""

    def names(parts):
        return [part.name for part in parts]

    today = {op.name: op for op in graphs.definitions().op}
    for released in read_definitions(file).op:
        op = today[released.name]
        assert names(op.input_arg) == names(released.input_arg)
        assert names(op.output_arg) == names(released.output_arg)
        assert names(op.attr)[: len(released.attr)] == names(released.attr)
        assert op.is_stateful == released.is_stateful
