package shm

import "golang.org/x/sys/unix"

// NewControlBuffer returns room for a control message with exactly count descriptors.
func NewControlBuffer(count int) []byte { return make([]byte, unix.CmsgLen(4*count)) }

// DescriptorsIn returns the descriptors that were received in control, a buffer from NewControlBuffer.
func DescriptorsIn(control []byte) (fds []int) {
	if messages, _ := unix.ParseSocketControlMessage(control); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return fds
}
