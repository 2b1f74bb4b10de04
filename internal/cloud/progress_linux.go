package cloud

import (
	"net"

	"golang.org/x/sys/unix"
)

// exposeProgress has nothing to do where the kernel counts acknowledged bytes.
func exposeProgress(*net.TCPConn) {}

// acknowledged returns a number that changes whenever the peer accepts more
// bytes. It has two sources, since sandboxed kernels leave one or the other empty.
func acknowledged(conn net.Conn) (mark uint64) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Bytes_acked > 0 {
			mark = info.Bytes_acked
		} else if queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); err == nil {
			mark = uint64(queued)
		}
	})
	return mark
}
