# A real notebook kernel, beside TensorFlow.
.venv/bin/python -m pip install --quiet --requirement requirements/notebook.txt
