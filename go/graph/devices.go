//go:build cgo

package graph

import (
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// hostOf returns the name of a CPU in the same process as device, which may be empty or partial.
func hostOf(device string) string {
	var process string
	for part := range strings.SplitSeq(device, "/") {
		field, _, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(part, "device:")), ":")
		if field == "cpu" {
			return device
		}
		if slices.Contains([]string{"job", "replica", "task"}, field) {
			process += "/" + part
		}
	}
	return process + "/device:CPU:0"
}

// onHost returns a scope for what only a CPU can run, such as a barrier or a constant of strings.
func onHost(scope *op.Scope) *op.Scope { return scope.WithDevice(hostOf(scope.Device())) }

// hostConst adds a constant that kernels read from the host's memory. On a GPU it would be copied back for
// each run, behind all that the GPU has to do.
func (a anchor) hostConst(scope *op.Scope, value any) tf.Output {
	return op.Const(scope.WithDevice(hostOf(a.root.Device())), value)
}
