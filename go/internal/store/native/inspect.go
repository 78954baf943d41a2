package native

import (
	"encoding/json"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// maxSurveyed bytes of description keep a survey from holding up the loop.
const maxSurveyed = 4 << 10

func (p *Peer) inspect(request uint32) error {
	encoded, err := json.Marshal(p.Report())
	if err == nil {
		p.reply(request, append(p.ok(), encoded...))
	}
	return err
}

func (p *Peer) survey(request uint32, body wire.Reader) error {
	ids := p.readIDs(&body)
	if body.Err() != nil {
		return body.Err()
	}
	if len(ids) > wire.MaxSurveyIDs {
		return status.Errorf(status.InvalidArgument, "a survey may name at most %d ids, not %d", wire.MaxSurveyIDs, len(ids))
	}
	frame := p.ok()
	for _, id := range ids {
		var tensors []layout.Tensor
		if data, metadata, ok := p.Table.Contents(id); ok && len(metadata) <= maxSurveyed {
			tensors, _ = layout.Parse(data, metadata) // None if it holds something else.
		}
		frame = frame.U32(uint32(len(tensors)))
		for _, t := range tensors {
			frame = frame.U8(uint8(t.DType)).U32(uint32(len(t.Shape)))
			for _, size := range t.Shape {
				frame = frame.I64(size)
			}
		}
	}
	p.reply(request, frame)
	return nil
}
