package wrappers

// The ops that get a function. It is a small set, because each is public for good.
const wrapped = `
	Abs Add AddN AddV2 ArgMax ArgMin Assert AssignAddVariableOp AssignVariableOp AvgPool
	BatchMatMulV2 BiasAdd Cast ConcatV2 Conv2D DecodeJpeg DecodePng DecodeRaw Div EnsureShape Equal
	Exp ExpandDims Fill GatherV2 Greater Identity Less Log MatMul Max MaxPool Maximum Mean Min Minimum
	Mul Neg NoOp OneHot OnesLike Pack Pad Placeholder PlaceholderWithDefault Pow RandomStandardNormal
	RandomUniform Range ReadVariableOp RealDiv Relu Reshape ResizeBilinear SelectV2 Shape Sigmoid Size
	Slice Softmax Split Sqrt Square Squeeze StridedSlice Sub Sum Tanh Tile TopKV2 Transpose Unpack
	VarHandleOp ZerosLike`

// TensorFlow's bindings call these arguments by another name than its registry does.
var renamed = map[string]string{"squeeze_dims": "axis", "reduction_indices": "axis", "split_dim": "axis"}
