package tf

// #include "shim.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// A Consumer is one input of an operation.
type Consumer struct {
	Op    *Operation
	Index int
}

// Consumers returns the inputs that read this output, in the order in which their operations were added.
func (p Output) Consumers() (consumers []Consumer) {
	if p.check() != nil {
		return nil
	}
	g := p.Op.graph
	defer runtime.KeepAlive(g)
	var inputs []C.TF_Input
	for { // Another goroutine may add a consumer between two calls.
		count := int(C.tfgo_consumers(g.c, p.c(), unsafe.SliceData(inputs), C.int(len(inputs))))
		if count == len(inputs) {
			break
		}
		inputs = make([]C.TF_Input, count)
	}
	for _, input := range inputs {
		consumers = append(consumers, Consumer{&Operation{input.oper, g}, int(input.index)})
	}
	return consumers
}

func (p Consumer) exists() bool { return p.Index >= 0 && p.Index < p.Op.NumInputs() }

func (p Consumer) c() C.TF_Input { return C.TF_Input{oper: p.Op.c, index: C.int(p.Index)} }

// DataType returns the type of the elements that the input takes, or 0 if there is no such input.
func (p Consumer) DataType() DataType {
	if !p.exists() {
		return 0
	}
	defer runtime.KeepAlive(p.Op.graph)
	return DataType(C.TF_OperationInputType(p.c()))
}

// Producer returns the output that the input reads, or the zero Output if there is no such input.
func (p Consumer) Producer() Output {
	if !p.exists() {
		return Output{}
	}
	return p.Op.graph.output(C.TF_OperationInput(p.c()))
}
