//go:build cgo

package tfrun

import (
	"regexp"
	"strconv"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

var numberedCPU = regexp.MustCompile(`(?i)cpu:(\d{1,2})$`)

// sessionOptions turns off the graph optimizers, which TFF's client has already run. For a device such as
// "/device:CPU:2" it asks TensorFlow for enough CPU devices.
func sessionOptions(device string, softPlacement bool) *tf.SessionOptions {
	// These are the field numbers of ConfigProto, GPUOptions, GraphOptions, OptimizerOptions and RewriterConfig.
	const (
		deviceCount, gpuOptions, allowSoftPlacement, graphOptions = 1, 6, 7, 10
		allowGrowth                                               = 4
		optimizerOptions, rewriteOptions                          = 3, 10
		optLevel, globalJITLevel                                  = 3, 5
		disableMetaOptimizer                                      = 19
	)
	const off = 1<<64 - 1 // This is -1 as a varint.
	config := tfproto.New().
		Number(allowSoftPlacement, protowire.EncodeBool(softPlacement)).
		Child(gpuOptions, tfproto.New().Number(allowGrowth, 1)).
		Child(graphOptions, tfproto.New().
			Child(optimizerOptions, tfproto.New().Number(optLevel, off).Number(globalJITLevel, off)).
			Child(rewriteOptions, tfproto.New().Number(disableMetaOptimizer, 1)))
	if match := numberedCPU.FindStringSubmatch(device); match != nil {
		index, _ := strconv.ParseUint(match[1], 10, 64) // It is one or two digits.
		config.Child(deviceCount, tfproto.New().Text(1, "CPU").Number(2, index+1))
	}
	return &tf.SessionOptions{Config: config.Encode()}
}

var checkedDevices sync.Map

// CheckDevice fails with InvalidArgument unless device is empty or this machine has it.
func CheckDevice(device string) error {
	if _, checked := checkedDevices.Load(device); checked || device == "" {
		return nil
	}
	if err := runOn(device); err != nil {
		return tf.InvalidArgument.Errorf("cannot use device %q: %s", device, err.Error())
	}
	checkedDevices.Store(device, nil)
	return nil
}

func runOn(device string) error {
	graph := tf.NewGraph()
	nothing, err := graph.AddOperation(tf.OpSpec{Type: "NoOp", Device: device})
	if err != nil {
		return err
	}
	session, err := tf.NewSession(graph, sessionOptions(device, false))
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Run(nil, nil, []*tf.Operation{nothing})
	return err
}
