package shm

import "golang.org/x/sys/unix"

// NewControlBuffer returns room for a control message with exactly one descriptor.
func NewControlBuffer() []byte { return make([]byte, unix.CmsgLen(4)) }

// DescriptorIn returns the descriptor that came into such a buffer, or -1.
func DescriptorIn(control []byte) int {
	if messages, _ := unix.ParseSocketControlMessage(control); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return fds[0]
		}
	}
	return -1
}
