package server

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
)

// checkPeriod is how many bytes of a message may arrive between two looks at the memory limits.
const checkPeriod = 8 << 20

// A largeMessage is kept in pieces while it arrives, because to grow one buffer would stall the other clients.
type largeMessage struct {
	pieces         [][]byte
	received, size int
}

func (m *largeMessage) isWhole() bool { return m.received >= m.size }

// collect adds input to the large message. The last piece may also have the start of the following messages.
func (c *conn) collect(input []byte) {
	m := c.large
	before := m.received
	m.pieces, m.received = append(m.pieces, bytes.Clone(input)), before+len(input)
	if before/checkPeriod != m.received/checkPeriod {
		if err := memlimit.Check(int64(m.received) + 2*checkPeriod); err != nil {
			c.StopServing(err)
			return
		}
	}
	if !m.isWhole() {
		return
	}
	c.updateEvents()
	var joined []byte
	c.server.store.Table.Aside(protocol.StepsToRead(m.size), func() { joined = bytes.Join(m.pieces, nil) }, func() {
		if c.closed || c.broken {
			return
		}
		c.large = nil
		c.deliverWhole(joined, true)
		c.port.resume()
		c.updateEvents()
	})
}
