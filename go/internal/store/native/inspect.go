package native

import (
	"encoding/json"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// maxSurveyed is the most bytes of metadata that a survey parses for one object, so that it cannot delay
// other clients.
const maxSurveyed = 4 << 10

// HandleInspect reports on the store in JSON.
func (p *Peer) HandleInspect(request uint32, _ wire.InspectRequest) error {
	encoded, err := json.Marshal(p.Report())
	if err == nil {
		p.reply(request, wire.InspectReply{JSON: encoded}.Frame(p.frame))
	}
	return err
}

// HandleSurvey describes the tensors in objects.
func (p *Peer) HandleSurvey(request uint32, r wire.SurveyRequest) error {
	if len(r.IDs) > wire.MaxSurveyIDs {
		return wire.Errorf(wire.InvalidArgument, "a survey may name at most %d ids, not %d",
			wire.MaxSurveyIDs, len(r.IDs))
	}
	frame := p.ok()
	for _, id := range r.IDs {
		var tensors []layout.Tensor
		if data, metadata, ok := p.Table.Contents(id); ok && len(metadata) <= maxSurveyed {
			tensors, _ = layout.Parse(data, metadata) // An object that is not tensors is described as having none.
		}
		var contents wire.Contents
		for _, t := range tensors {
			contents.Tensors = append(contents.Tensors, wire.TensorType{DType: t.DType, Dimensions: t.Shape})
		}
		frame = contents.Append(frame)
	}
	p.reply(request, frame)
	return nil
}
