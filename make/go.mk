# A user's Go program: it trains, and runs from a bundle where there is no Python.

.PHONY: test-go

test-peers: test-go

test-go: package
	$(GO_ENV) && .venv/bin/python $(PYTEST) tests/go
