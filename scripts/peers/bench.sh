# Installs the peers that the benchmarks compare with, and the libraries that draw their chart.
make_venv .venv/bin/python "$tools/bench" requirements/bench.txt
link_package "$tools/bench"
