//go:build !linux

package cloud

import "net"

// exposeProgress bounds the send buffer, so that writes keep pace with the link.
func exposeProgress(conn *net.TCPConn) { _ = conn.SetWriteBuffer(hiddenBytes) }

func acknowledged(net.Conn) uint64 { return 0 }
