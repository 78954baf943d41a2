"""A Keras model that records which numbered batch each step saw."""

import keras
import tensorflow as tf


class Recorder(keras.Model):
    """Each row of a batch has the batch's number. Predictions repeat it."""

    def __init__(self, **compile_options):
        super().__init__()
        self.scale = self.add_weight((), "zeros")
        first = tf.VariableAggregation.ONLY_FIRST_REPLICA
        self._numbers = tf.Variable(tf.zeros(1000), trainable=False, aggregation=first)
        self._count = tf.Variable(0, trainable=False, aggregation=first)
        self.compile("sgd", "mse", **compile_options)

    def call(self, x):
        return x + 0 * self.scale

    def _record(self, data):
        count = tf.identity(self._count)
        self._numbers.assign(self._numbers + tf.one_hot(count, 1000) * data[0][0, 0])
        self._count.assign(count + 1)

    def train_step(self, data):
        self._record(data)
        return super().train_step(data)

    def test_step(self, data):
        self._record(data)
        return super().test_step(data)

    def take_numbers(self):
        """Returns the numbers of the steps since the last call."""
        numbers = self._numbers.numpy()[: self._count.numpy()].astype(int).tolist()
        self._numbers.assign(tf.zeros(1000))
        self._count.assign(0)
        return numbers

    def fit_and_record(self, data, callbacks=(), **options):
        """Returns the numbers of each epoch's steps, with those of its validation after them."""
        epochs = []
        record = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: epochs.append(self.take_numbers())
        )
        self.fit(data, callbacks=[*callbacks, record], verbose=0, shuffle=False, **options)
        return epochs
