"""`make demo` runs the main job, and explains a bad folder."""

import os
import subprocess
import sys

from PIL import Image


def demo(*arguments):
    command = [os.environ["DEMO"], "-python", sys.executable, "-batches", "12", *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def test_with_the_bundled_photographs():
    result = demo()
    assert result.returncode == 0, result.stderr
    assert "all 12 batches match" in result.stdout
    assert "images/s" in result.stdout


def test_with_a_users_folder(tmp_path):
    Image.radial_gradient("L").resize((30, 20)).save(tmp_path / "small and grey.JPG")
    (tmp_path / "broken.png").write_text("not a picture")
    result = demo("-photos", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "decoded 1 photographs" in result.stdout
    assert "skipping" in result.stderr


def test_an_empty_folder_ends_the_demo(tmp_path):
    result = demo("-photos", tmp_path)
    assert result.returncode == 1
    assert f"no photograph in {tmp_path}" in result.stderr
