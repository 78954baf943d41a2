# Installs NumPy 1.26, for the interpreter that the extension module is built for.
python_says .venv/bin/python 'sys.version_info < (3, 13)' ||
  die "NumPy 1.26 needs Python 3.12 or older: run make distclean, then name one with PYTHON=..."
make_venv .venv/bin/python "$tools/numpy1" requirements/numpy1.txt
link_package "$tools/numpy1"
