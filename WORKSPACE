workspace(name = "tfplasma")

load("//third_party/go:repos.bzl", "go_module", "go_packages")
load("//third_party/googletest:repo.bzl", "googletest")
load("//third_party/python:repo.bzl", "python_environment")
load("//third_party/standins:repos.bzl", "standins")
load("//third_party/tensorflow:repo.bzl", "installed_tensorflow")

# First, because Bazel and rules_go declare only the repositories that are still missing.
standins()

local_repository(
    name = "platforms",
    path = __embedded_dir__ + "/platforms",  # Bazel's own copy.
)

# Later versions need a newer `platforms` than Bazel 7 embeds.
go_module(
    name = "io_bazel_rules_go",
    module = "github.com/bazelbuild/rules_go@v0.60.0",
    sum = "h1:apGSxTTrFUyLNvX9NQmF4CbntWAO0/S5eALeVgB/6Qk=",
)

load("@io_bazel_rules_go//go:deps.bzl", "go_host_sdk", "go_register_toolchains", "go_rules_dependencies")

go_rules_dependencies()

go_register_toolchains(version = "host")

# Only build_defs/checked_test.bzl selects it.
go_host_sdk(
    name = "go_sdk_cgocheck",
    experiments = ["cgocheck2"],
)

go_packages(name = "go_deps")

python_environment(name = "venv")

register_toolchains("@venv//:toolchain")

installed_tensorflow(name = "tensorflow")

googletest(name = "googletest")

load("//third_party/cuda:repo.bzl", "cuda_toolkit")

cuda_toolkit(name = "cuda")
