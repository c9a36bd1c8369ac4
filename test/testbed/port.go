package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports are drawn from below the range that kernels give to outgoing
// connections, so that a stopped server finds its port free again.
const (
	firstPort = 15000
	portCount = 15000
)

// FreePort returns a loopback TCP port that no test bed on this machine hands
// out again until this one is closed.
func (b *Bed) FreePort() (int, error) {
	var err error
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		// The UDP port of the same number is the lock between processes.
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp4", loopback(port)); err != nil {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp4", loopback(port)); err != nil {
			lock.Close()
			continue
		}
		b.onClose(func() { lock.Close() })
		return port, listener.Close()
	}
	return 0, fmt.Errorf("finding a free loopback port: %w", err)
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
