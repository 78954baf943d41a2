"""Runs a go_test under the race detector and GOEXPERIMENT=cgocheck2."""

_SETTINGS = {
    "@io_bazel_rules_go//go/config:pure": False,
    "@io_bazel_rules_go//go/config:race": True,
    "@io_bazel_rules_go//go/toolchain:sdk_name": "go_sdk_cgocheck",
}

# This transition builds the test, and all that it imports, with those settings.
_checked = transition(implementation = lambda settings, attr: _SETTINGS, inputs = [], outputs = _SETTINGS.keys())

def _checked_test(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.executable.test, is_executable = True)
    return [
        DefaultInfo(executable = executable, runfiles = ctx.runfiles(ctx.files.data)),
        # With this environment, the test starts in its package's folder, as it does under `go test`.
        ctx.attr.test[0][RunEnvironmentInfo],
    ]

checked_test = rule(
    _checked_test,
    test = True,
    attrs = {
        "test": attr.label(doc = "The go_test to run.", cfg = _checked, executable = True, mandatory = True),
        "data": attr.label_list(
            doc = "Files that the test reads. On the go_test, they would be built again with the checks on.",
            allow_files = True,
        ),
    },
)
