"""Turns flat batches into what a trainer takes: NumPy's arrays, or a dataset of TensorFlow's."""
