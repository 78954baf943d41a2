# Installs TensorFlow Federated's client and its own worker, which need Python 3.11 and TensorFlow 2.14.
interpreter=$(python311)
# The tests import few of these modules, and compiling them all to bytecode would take longer than the tests do.
PIP_COMPILE=0 PIP_NO_DEPS=1 make_venv "$interpreter" "$tools/federated" requirements/federated.txt
