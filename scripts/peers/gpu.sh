# Installs the builds of PyTorch and JAX for NVIDIA's GPUs. Without a GPU they run on the mock driver, which stands in
# for NVIDIA's libraries too, so those several GB are left out.
readonly builds=(torch==2.13.0 jax-cuda13-pjrt==0.10.2 'jax-cuda13-plugin[with-cuda]==0.10.2')
export PIP_COMPILE=0
make_venv "$PWD/.venv/bin/python" "$tools/gpu" requirements/gpu.txt
if [[ -e /dev/nvidiactl ]]; then
  "$tools/gpu/bin/python" -m pip install --quiet "${builds[@]}" torchvision
else
  "$tools/gpu/bin/python" -m pip install --quiet --no-deps "${builds[@]}"
fi
link_package "$tools/gpu"
