workspace(name = "tfplasma")

load("//third_party:dependencies.bzl", "tfplasma_dependencies")

tfplasma_dependencies()

load("//third_party:toolchains.bzl", "tfplasma_toolchains")

tfplasma_toolchains()

# The rest is for the project's own tests.
load("@io_bazel_rules_go//go:deps.bzl", "go_host_sdk")
load("//third_party/googletest:repo.bzl", "googletest")

# Only build_defs/checked_test.bzl selects it.
go_host_sdk(
    name = "go_sdk_cgocheck",
    experiments = ["cgocheck2"],
)

googletest(name = "googletest")

load("//third_party/cuda:repo.bzl", "cuda_toolkit")

cuda_toolkit(name = "cuda")
