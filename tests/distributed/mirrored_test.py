"""MultiWorkerMirroredStrategy, with each worker fed by its own staging area."""

import json
import re
import subprocess

import numpy as np


def start_trainers(hosts, addresses, epochs, **options):
    return [
        host.start("mirrored.py", epochs, index, *addresses, **options)
        for index, host in enumerate(hosts)
    ]


def test_unequal_shares_train_one_model_and_every_process_ends(hosts, addresses):
    feeders = [hosts[0].start("feed_host.py", 3, 12), hosts[1].start("feed_host.py", 3, 7)]
    trainers = start_trainers(hosts, addresses, 3)
    first, second = [trainer.communicate(timeout=200)[0] for trainer in trainers]
    assert [process.wait(30) for process in trainers + feeders] == [0] * 4
    assert first == second
    epochs = re.findall(r"(\d+) points, weights (.*)", first)
    assert [int(points) for points, _ in epochs] == [(12 + 7) * 32] * 3
    np.testing.assert_allclose(json.loads(epochs[-1][1]), [2, -3, 0.5], atol=0.02)


def test_a_killed_worker_ends_the_other_and_a_new_pair_goes_on(hosts, addresses):
    feeders = [host.start("feed_host.py", 10**6, 5) for host in hosts]
    survivor, victim = start_trainers(hosts, addresses, 10**6, stderr=subprocess.PIPE)
    assert victim.stdout.readline().startswith("epoch 0")
    victim.kill()
    assert "UnavailableError" in survivor.communicate(timeout=200)[1]
    assert survivor.returncode == 1

    trainers = start_trainers(hosts, addresses, 3)
    outputs = [trainer.communicate(timeout=200)[0] for trainer in trainers]
    assert [trainer.returncode for trainer in trainers] == [0, 0]
    assert "epoch 2: 320 points" in outputs[0]
    assert [feeder.poll() for feeder in feeders] == [None, None]
