# Installs nvcc and CUDA's headers, in the major version that TensorFlow uses.
if [[ -z ${CUDA_HOME:-} ]]; then
  have micromamba || die "nvcc is missing: set CUDA_HOME to a CUDA 12 toolkit, or put micromamba on PATH"
  conda_install cuda cuda-nvcc-impl=12.9
fi
# On a machine with a GPU, TensorFlow also needs NVIDIA's libraries to use it.
if [[ -e /dev/nvidiactl ]]; then
  .venv/bin/python -m pip install --quiet --constraint requirements/build.txt 'tensorflow[and-cuda]'
fi
