"""`make demo` runs the main job, and explains a bad folder."""

import os
import re
import subprocess
import sys

from PIL import Image


def run(example, *arguments):
    command = [os.environ[example], "-python", sys.executable, *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def demo(*arguments):
    return run("PHOTOS", "-batches", "12", *arguments)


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


def test_two_loaders_train_a_model_as_well_as_one_process_does():
    result = run("DIGITS", "-epochs", "6")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("46/46") >= 6
    assert "all 276 steps were made exactly once" in result.stdout
    assert float(re.search(r"([\d.]+)% through the store", result.stdout)[1]) > 90
