# Installs the oldest Keras that we support, and the Keras 2 of tf_keras. Tests put them on PYTHONPATH.
.venv/bin/python -m pip install --quiet --no-deps --upgrade --target "$tools/keras" --requirement requirements/keras.txt
