# Files in scripts/peers source this one. `link_python VERSION` makes .tools/pythons/VERSION a link to a Python
# that has its C headers. It takes the one on PATH, or else installs one from conda-forge.
link_python() {
  local version=$1 interpreter
  if python_says "python$version" 'os.path.exists(sysconfig.get_path("include") + "/Python.h")'; then
    interpreter=$("python$version" -c 'import sys; print(sys.executable)')
  else
    have micromamba || die "Python $version is missing: put python$version with its headers, or micromamba, on PATH"
    conda_install "pythons/conda-$version" "python=$version"
    interpreter=$tools/pythons/conda-$version/bin/python
  fi
  mkdir -p "$tools/pythons"
  ln -sfn "$interpreter" "$tools/pythons/$version"
}
