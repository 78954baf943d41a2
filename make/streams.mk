# Training with real Keras, and waiting in a real notebook.

.PHONY: test-streams

test-peers: test-streams

test-streams: package $(STAMPS)/notebook
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/streams

$(STAMPS)/notebook: $(STAMPS)/venv
