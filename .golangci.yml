version: "2"
run:
  build-tags: [bazel, faults, mockgpus]
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, lll, misspell, revive, unconvert, usetesting]
  settings:
    # Imports point down. docs/architecture.md shows the layers.
    depguard:
      rules:
        clients:
          files: ["**/go/plasma/**", "**/go/internal/transport/**"]
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/internal/store
              desc: what clients share with the store belongs in go/internal/transport/wire
        protocol:
          files: ["**/go/internal/transport/wire/*.go"]
          deny:
            - pkg: github.com/tfplasma/tfplasma
              desc: everything may import the protocol, so it imports nothing of ours
        # Only tests and their helpers may use the top layer.
        internal:
          files:
            - "**/go/internal/**"
            - "**/go/plasma/**"
            - "**/go/store/**"
            - "**/go/tf/**"
            - "!$test"
            - "!**/go/internal/testing/**"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/cmd
            - pkg: github.com/tfplasma/tfplasma/go/federated
            - pkg: github.com/tfplasma/tfplasma/go/graph
        # The federated executors build on the binding, the client and the store.
        below-federated:
          files:
            - "**/go/graph/**"
            - "**/go/tf/**"
            - "**/go/plasma/**"
            - "**/go/store/**"
            - "**/go/internal/tensorflow/**"
            - "**/go/internal/store/**"
            - "**/go/internal/tensor/**"
            - "**/go/internal/text/**"
            - "**/go/internal/transport/**"
            - "!$test"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/internal/federated
        # The client and the store work without TensorFlow.
        below-tensorflow:
          files:
            - "**/go/plasma/**"
            - "**/go/store/**"
            - "**/go/internal/store/**"
            - "**/go/internal/tensor/**"
            - "**/go/internal/text/**"
            - "**/go/internal/transport/**"
            - "!$test"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/internal/tensorflow
            - pkg: github.com/tfplasma/tfplasma/go/tf
        # The store imports no client.
        store:
          files:
            - "**/go/store/**"
            - "**/go/internal/store/**"
            - "!$test"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/internal/transport/link
            - pkg: github.com/tfplasma/tfplasma/go/plasma
        # Package store is a front for the server, so neither the server nor a client imports it.
        below-store:
          files:
            - "**/go/plasma/**"
            - "**/go/internal/store/**"
            - "!$test"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/store
        # What the client and the store share imports neither of them.
        shared:
          files:
            - "**/go/internal/tensor/**"
            - "**/go/internal/text/**"
            - "**/go/internal/transport/**"
            - "!$test"
          deny:
            - pkg: github.com/tfplasma/tfplasma/go/internal/store
            - pkg: github.com/tfplasma/tfplasma/go/plasma
            - pkg: github.com/tfplasma/tfplasma/go/store
    errcheck:
      exclude-functions: [golang.org/x/sys/unix.Close]
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, neighbour, neighbours]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tfplasma/tfplasma]
