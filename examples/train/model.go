//go:build cgo

package main

import (
	"math"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

const (
	hiddenUnits  = 64
	learningRate = float32(0.1)
	momentum     = float32(0.9)
)

// A variable is state that the session keeps between steps.
type variable struct {
	name                   string
	handle, initial, value tf.Output
}

// A model is a network with one hidden layer, and its optimizer.
type model struct {
	variables      []variable
	loss, accuracy tf.Output
	updates        []*tf.Operation // Running these is one step of training.
}

func newModel(scope *op.Scope, points, labels tf.Output) *model {
	m := &model{}
	hidden := op.Relu(scope, m.addDense(scope, "hidden", points, 2, hiddenUnits))
	logits := m.addDense(scope, "logits", hidden, hiddenUnits, classes)

	rows, columns := op.Const(scope, int32(0)), op.Const(scope, int32(1))
	on, off := op.Const(scope, float32(1)), op.Const(scope, float32(0))
	wanted := op.OneHot(scope, labels, op.Const(scope, int32(classes)), on, off)
	losses, _ := op.SoftmaxCrossEntropyWithLogits(scope, logits, wanted)
	m.loss = op.Mean(scope, losses, rows)
	right := op.Equal(scope, op.ArgMax(scope, logits, columns, op.ArgMaxOutputType(tf.Int32)), labels)
	m.accuracy = op.Mean(scope, op.Cast(scope, right, tf.Float), rows)
	m.addOptimizer(scope)
	return m
}

func (m *model) addVariable(scope *op.Scope, name string, initial tf.Output) variable {
	handle := op.VarHandleOp(scope, tf.Float, initial.Shape(), op.VarHandleOpSharedName(name))
	added := variable{name, handle, initial, op.ReadVariableOp(scope, handle, tf.Float)}
	m.variables = append(m.variables, added)
	return added
}

func (m *model) addDense(scope *op.Scope, name string, input tf.Output, inputs, units int64) tf.Output {
	scope = scope.SubScope(name)
	seed := op.Const(scope, []int64{inputs, units})
	noise := op.StatelessRandomNormal(scope, op.Const(scope, []int64{inputs, units}), seed)
	scaled := op.Mul(scope, noise, op.Const(scope, float32(math.Sqrt(2/float64(inputs)))))
	kernel := m.addVariable(scope, name+"/kernel", scaled)
	bias := m.addVariable(scope, name+"/bias", op.Const(scope, make([]float32, units)))
	return op.BiasAdd(scope, op.MatMul(scope, input, kernel.value), bias.value)
}

// addOptimizer adds gradient descent with momentum, for all the variables so far.
func (m *model) addOptimizer(scope *op.Scope) {
	weights := m.variables
	var values []tf.Output
	for _, weight := range weights {
		values = append(values, weight.value)
	}
	gradients := op.Gradients(scope, []tf.Output{m.loss}, values)
	rate, decay := op.Const(scope, learningRate), op.Const(scope, momentum)
	for i, gradient := range gradients {
		weight := weights[i]
		velocity := m.addVariable(scope, weight.name+"/velocity", op.ZerosLike(scope, weight.initial))
		m.updates = append(m.updates,
			op.ResourceApplyMomentum(scope, weight.handle, velocity.handle, rate, gradient, decay))
	}
}
