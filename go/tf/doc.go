// Package tf binds TensorFlow's C API, with the names and signatures of
// github.com/tensorflow/tensorflow/tensorflow/go. It adds Tensor.Close, views with no copy,
// tensors that live in a store, functions, Session.RunContext and errors with codes. It also replaces
// the kernels of TensorFlow's staging ops with ones that wait without blocking a thread.
//
// It links against the TensorFlow that pip installs. To build with it, first run
//
//	eval "$(python -m tfplasma go-env)"
//
// Every type may be used from several goroutines at once.
package tf

// // In a checkout, `make setup` links .tools/tensorflow. Flags from the environment come first.
// #cgo CPPFLAGS: -isystem ${SRCDIR}/../../.tools/tensorflow/include
// #cgo LDFLAGS: -L${SRCDIR}/../../.tools/tensorflow -Wl,-rpath,${SRCDIR}/../../.tools/tensorflow
// #cgo CXXFLAGS: -std=c++17 -g0 -DNDEBUG -D_GLIBCXX_USE_CXX11_ABI=1 -DEIGEN_MAX_ALIGN_BYTES=64
// #cgo LDFLAGS: -l:libtensorflow_cc.so.2 -l:libtensorflow_framework.so.2 -ldl
import "C"
