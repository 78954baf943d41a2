# Installs PyTorch, JAX and the tools that check the example deployment files. They get the version of Python
# that the extension module is built for.
have systemd-analyze || die "systemd-analyze is missing: install it with your package manager (apt install systemd)"
readonly torch_version=2.13.0
if have micromamba; then
  version=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
  conda_install neighbours "python=$version" pip "pytorch=$torch_version=cpu_generic*" 'libblas=*=*openblas'
else
  "$PWD/.venv/bin/python" -m venv "$tools/neighbours"
  # PyPI's build includes CUDA, so this downloads several GB.
  "$tools/neighbours/bin/python" -m pip install --quiet "torch==$torch_version"
fi
"$tools/neighbours/bin/python" -m pip install --quiet --root-user-action ignore \
  --requirement requirements/neighbours.txt
link_package "$tools/neighbours"
