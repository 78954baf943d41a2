"""Turns flat batches into what a trainer takes: arrays, a framework's tensors, or a dataset."""
