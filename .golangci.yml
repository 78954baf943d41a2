version: "2"
run:
  build-tags: [bazel, faults]
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, revive, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [golang.org/x/sys/unix.Close]
    misspell:
      ignore-rules: [cancelled, neighbour, neighbours]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tfplasma/tfplasma]
