# Installs the tools that build the wheel, and the Pythons whose headers it is built with.
source scripts/link-python.sh
make_venv .venv/bin/python "$tools/wheel" requirements/wheel.txt
for version in 3.10 3.11 3.12; do
  link_python $version
done
