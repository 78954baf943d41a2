# Ray, and what draws the chart.
make_venv .venv/bin/python "$tools/bench" requirements/bench.txt
