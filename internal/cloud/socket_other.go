//go:build !linux

package cloud

import "net"

// newSocket bounds the send buffer, so that writes keep pace with the link.
func newSocket(conn *net.TCPConn) net.Conn {
	_ = conn.SetWriteBuffer(hiddenBytes / 2)
	return conn
}

func acknowledged(net.Conn) uint64 { return 0 }

func queued(net.Conn) int64 { return 0 }
