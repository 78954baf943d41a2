# Installs griffe and apidiff, which compare the public Python and Go names with a release's.
make_venv .venv/bin/python "$tools/compat" requirements/compat.txt
go -C tests/compat/apidiff mod download
