package layout

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// arrowTypes has the types that Arrow's header can describe. The others have a zero entry.
var arrowTypes = [256]arrowType{
	wire.Int8:    {arrowInt, 8, true},
	wire.Int16:   {arrowInt, 16, true},
	wire.Int32:   {arrowInt, 32, true},
	wire.Int64:   {arrowInt, 64, true},
	wire.Uint8:   {arrowInt, 8, false},
	wire.Uint16:  {arrowInt, 16, false},
	wire.Uint32:  {arrowInt, 32, false},
	wire.Uint64:  {arrowInt, 64, false},
	wire.Float16: {arrowFloat, 0, false},
	wire.Float32: {arrowFloat, 1, false},
	wire.Float64: {arrowFloat, 2, false},
}
