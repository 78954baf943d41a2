"""Actors play a small game and feed a learner, whose weights come back to them as it learns.

In the game, a player sees four numbers, and is rewarded for pointing at the largest.
"""

import multiprocessing

import numpy as np

import tfplasma

CHOICES, GAMES, ACTORS, STEPS = 4, 256, 2, 300


def act(socket: str, seed: int) -> None:
    """Plays with the newest weights. It needs only NumPy."""
    client, random = tfplasma.connect(socket), np.random.default_rng(seed)
    with client.staging_area("games", capacity=2).producer(stop_quietly=True) as games:
        while True:
            _, (kernel, bias) = client.latest("weights")
            seen = random.normal(size=(GAMES, CHOICES)).astype(np.float32)
            chosen = np.argmax(seen @ kernel + bias + random.gumbel(size=seen.shape), axis=1)
            games.put([seen, chosen, (chosen == seen.argmax(axis=1)).astype(np.float32)])


def learn(socket: str) -> None:
    import keras

    client = tfplasma.connect(socket)
    model = keras.Sequential([keras.Input([CHOICES]), keras.layers.Dense(CHOICES, "softmax")])
    model.compile(keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy")
    games = client.staging_area("games")
    for step in range(1, STEPS + 1):
        version = client.publish_weights("weights", model)
        seen, chosen, reward = games.get()
        model.train_on_batch(seen, chosen, sample_weight=reward - reward.mean())
        if step % 100 == 0:
            print(f"version {version}: the actors win {reward.mean():.2f}")
    games.close()


if __name__ == "__main__":
    with tfplasma.start_plasma_store("64MiB") as (path, _):
        actors = [multiprocessing.Process(target=act, args=(path, n)) for n in range(ACTORS)]
        for actor in actors:
            actor.start()
        learn(path)
        for actor in actors:
            actor.join()
