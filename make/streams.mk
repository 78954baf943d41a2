# Training with real Keras, and waiting in a real notebook.

.PHONY: test-streams

test-peers: test-streams

test-streams: package $(STAMPS)/notebook $(STAMPS)/keras
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/streams
	PYTHONPATH=$(CURDIR)/.tools/keras $(OFFLINE) .venv/bin/python $(PYTEST) \
		$(addprefix tests/streams/,keras_test.py loader_test.py resume_test.py)

$(STAMPS)/notebook $(STAMPS)/keras: $(STAMPS)/venv
