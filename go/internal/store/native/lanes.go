package native

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// HandleAddSlot gives a lane more memory, and replies once that is ready.
func (p *Peer) HandleAddSlot(request uint32, r wire.AddSlotRequest) error {
	p.member.AddSlot(r.Lane, r.Size, func(err error) {
		if !p.closed {
			p.answer(request, p.ok(), err)
		}
	})
	return nil
}

// HandleCommitSlot adds to its queue an element whose lane closed while it was being filled.
func (p *Peer) HandleCommitSlot(request uint32, r wire.CommitSlotRequest) error {
	return p.acknowledge(request, p.member.CommitSlot(r.Element))
}

// HandleReturnSlot undoes a take from a lane.
func (p *Peer) HandleReturnSlot(_ uint32, r wire.ReturnSlotRequest) { p.member.ReturnSlot(r.Element) }

// HandleNudge has the store catch up with a lane.
func (p *Peer) HandleNudge(_ uint32, r wire.NudgeRequest) { p.member.Nudge(r.Lane) }

// HandleLeaveLane takes back one grant.
func (p *Peer) HandleLeaveLane(_ uint32, r wire.LeaveLaneRequest) { p.member.LeaveLane(r.Lane) }
