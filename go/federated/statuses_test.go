//go:build cgo

package federated_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

func nested(depth int, inner *tfproto.Message, wrap func(*tfproto.Message) *tfproto.Message) *tfproto.Message {
	for range depth {
		inner = wrap(inner)
	}
	return inner
}

type refusal struct {
	code   tf.Code
	phrase string
}

func (r refusal) require(t *testing.T, err error) {
	t.Helper()
	check.Fails(t, err, r.code, r.phrase)
}

func TestMalformedDeepAndOversizedValuesAreRefused(t *testing.T) {
	config := federated.ServerConfig{Options: []grpc.ServerOption{grpc.MaxRecvMsgSize(32 << 20)}}
	s := serve(t, localFactory(t, federated.StackConfig{}), config)
	id := s.open(2)
	invalid := func(phrase string) refusal { return refusal{tf.InvalidArgument, phrase} }
	placed := func(at string, allEqual int, members ...any) *tfproto.Message {
		return message(5, message(append([]any{1, message(1, message(2, message(1, at)), 2, allEqual)}, members...)...))
	}
	inStruct := func(m *tfproto.Message) *tfproto.Message { return message(3, message(1, message(2, m))) }
	inLambda := func(m *tfproto.Message) *tfproto.Message { return message(4, message(2, m)) }
	inSequence := func(m *tfproto.Message) *tfproto.Message { return message(3, message(1, m)) }
	oversized := array(1, 4, 2, message(1, 32<<20), 18, strings.Repeat("-", 32<<20))
	for name, c := range map[string]struct {
		value *tfproto.Message
		refusal
	}{
		"truncated":           {message(6, "\x08"), invalid("malformed")},
		"empty":               {message(), refusal{tf.Unimplemented, "empty"}},
		"unknown dtype":       {array(1, 21), invalid("TFF has no tensors")},
		"short list":          {array(1, 3, 2, message(1, 2), 6, message(1, 7)), invalid("[2]")},
		"short content":       {array(1, 3, 2, message(1, 2), 18, "1234"), invalid("[2]")},
		"too few strings":     {array(1, 7, 2, message(1, 1<<40), 17, message(1, "a")), invalid("1 strings")},
		"negative size":       {array(1, 3, 2, message(1, -1)), invalid("-1")},
		"size that overflows": {array(1, 3, 2, message(1, 1<<62, 1, 1<<62)), invalid("")},
		"unknown rank":        {array(1, 3, 2, message(2, 1)), invalid("rank")},
		"high rank":           {array(1, 3, 2, message(1, strings.Repeat("\x01", 300)), 18, "1234"), invalid("rank")},
		"int8 out of range":   {array(1, 6, 4, message(1, 200)), invalid("200")},
		"bool of 2":           {array(1, 10, 18, "\x02"), invalid("neither 0 nor 1")},
		"sequence, no graph":  {message(4, message()), invalid("serialized_graph_def")},
		"unequal server":      {placed("server", 0, 2, scalar(1)), invalid("all-equal")},
		"two equal members":   {placed("clients", 1, 2, scalar(1), 2, scalar(1)), invalid("1 member, not 2")},
		"unknown placement":   {placed("moon", 1, 2, scalar(1)), refusal{tf.Unknown, "moon"}},
		"empty computation":   {message(2, message()), invalid("empty")},
		"XLA":                 {message(2, message(12, message())), refusal{tf.Unimplemented, "XLA"}},
		"no binding":          {message(2, message(2, message())), invalid("binding")},
		"deep struct":         {nested(2000, scalar(1), inStruct), invalid("nested")},
		"deep computation":    {message(2, nested(2000, message(), inLambda)), invalid("nested")},
		"deep type":           {message(4, message(3, "", 2, nested(2000, message(), inSequence))), invalid("nested")},
		"oversized":           {oversized, refusal{tf.ResourceExhausted, "larger than max"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.require(t, check.ErrorOf(s.send("CreateValue", message(1, c.value, 2, id))))
		})
	}
	check.Equal(t, check.Must(s.send("CreateValue", message(1, scalar(1), 2, id))).Text(1), "0")
}

func TestBadRequestsGetTheStockCodes(t *testing.T) {
	s := serveLocal(t)
	id := s.open(0)
	for name, c := range map[string]struct {
		method  string
		request *tfproto.Message
		refusal
	}{
		"no clients":       {"GetExecutor", cardinality("server", 1), refusal{tf.NotFound, "clients"}},
		"negative clients": {"GetExecutor", cardinality("clients", -1), refusal{tf.InvalidArgument, "-1"}},
		"too many clients": {"GetExecutor", cardinality("clients", 1<<30), refusal{tf.ResourceExhausted, "limit"}},
		"unknown executor": {
			"Compute", message(1, ref("0"), 2, ref("other")), refusal{tf.FailedPrecondition, "No executor found"},
		},
		"no executor ID": {"Compute", message(1, ref("0")), refusal{tf.InvalidArgument, "no executor"}},
		"unknown ref":    {"CreateCall", message(1, ref("7"), 3, id), refusal{tf.NotFound, "7"}},
		"ref is no number": {
			"CreateStruct", message(1, message(2, ref("x")), 3, id), refusal{tf.InvalidArgument, `"x"`},
		},
		"ref is a long one": {
			"Compute", message(1, ref(strings.Repeat("é", 1e5)), 2, id), refusal{tf.InvalidArgument, "..."},
		},
		"malformed": {
			"CreateSelection", message(4, id).Raw([]byte{0xff}), refusal{tf.InvalidArgument, "malformed"},
		},
	} {
		t.Run(name, func(t *testing.T) { c.require(t, check.ErrorOf(s.send(c.method, c.request))) })
	}
}

func TestBadComputationsGetTheStockCodes(t *testing.T) {
	e := serveLocal(t).executor(2)
	invalid := func(phrase string) refusal { return refusal{tf.InvalidArgument, phrase} }
	pair := fedgraph.Function("( -> <int32,int32>)", func(g *fedgraph.Graph, _ []string) []string {
		return []string{g.Const(1), g.Const(2)}
	})
	uninitialized := fedgraph.Function("( -> int32)", func(g *fedgraph.Graph, _ []string) []string {
		attrs := fedgraph.Attrs{"dtype": tf.Int32, "shape": tfproto.Shape{}, "shared_name": "unset"}
		variable := g.Add("VarHandleOp", attrs)
		return []string{g.Add("ReadVariableOp", fedgraph.Attrs{"dtype": tf.Int32}, variable)}
	})
	selfApplied, doubling := fedtest.Lambda("", fedtest.Apply(fedtest.X, fedtest.X)), federated.Block{Result: fedtest.X}
	doubling.Locals = append(fedtest.Value(map[string]int{"x": 1}, "").(federated.Struct),
		slices.Repeat([]federated.Element{{Name: "x", Value: fedtest.Tuple(fedtest.X, fedtest.X)}}, 64)...)
	server := fedtest.Apply("federated_value_at_server", 1)
	for name, c := range map[string]struct {
		value federated.Value
		refusal
	}{
		"unbound name":       {fedtest.X, refusal{tf.NotFound, `"x"`}},
		"missing argument":   {fedtest.Apply(addOne), invalid("given none")},
		"unwanted argument":  {fedtest.Apply(ten, 1), invalid("takes no argument")},
		"wrong arity":        {fedtest.Apply(add, 1, 2, 3), invalid("3 elements given, 2 required")},
		"wrong binding":      {fedtest.Apply(addOne, 1, 2), invalid("a tensor is required")},
		"wrong dtype":        {fedtest.Apply(addOne, true), invalid("bool")},
		"wrong member count": {atClients, invalid("3 members")},
		"call of a struct":   {fedtest.Apply(fedtest.Tuple(1), 1), invalid("cannot call a struct")},
		"uncalled function":  {addOne, invalid("not called")},
		"unknown intrinsic":  {fedtest.Apply("federated_secure_sum", 1), invalid("federated_secure_sum")},
		"wrong placement": {
			fedtest.Apply("federated_zip_at_clients", server, server), invalid("at the clients"),
		},
		"keys that are functions": {
			fedtest.Apply("federated_select", fedtest.Apply("federated_value_at_clients", adder), server, server, add),
			invalid("int32[?]"),
		},
		"selection from a struct": {
			federated.Selection{Source: fedtest.Tuple(1), Index: 1}, refusal{tf.NotFound, "element 1"},
		},
		"selection from a result": {federated.Selection{Source: fedtest.Apply(pair), Index: 2}, invalid("element 2")},
		"graph that does not parse": {
			fedtest.Apply(&federated.TensorFlow{Graph: []byte{0xff}, Result: ten.Result}), refusal{tf.Internal, "load"},
		},
		"unknown op": {
			fedtest.Apply(fedgraph.Op("(int32 -> int32)", "Nonesuch", tf.Int32), 1), refusal{tf.Internal, "Nonesuch"},
		},
		"uninitialized variable": {fedtest.Apply(uninitialized), refusal{tf.Internal, "unset"}},
		"endless recursion": {
			fedtest.Apply(selfApplied, selfApplied), refusal{tf.ResourceExhausted, "calls deep"},
		},
		"exponential struct": {doubling, refusal{tf.ResourceExhausted, "parts"}},
	} {
		t.Run(name, func(t *testing.T) { c.require(t, check.ErrorOf(e.Try(c.value))) })
	}
	e.Gives(e.Value(fedtest.Apply(ten)), "10")
}

func TestResultOverTwoGiBIsRefused(t *testing.T) {
	e := serveLocal(t).executor(3000)
	id := e.Value(fedtest.Value(make([]byte, 1<<20), "uint8[?]@CLIENTS"))
	check.Fails(t, check.ErrorOf(e.Compute(t.Context(), id)), tf.ResourceExhausted, "limit")
}
