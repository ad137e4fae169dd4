package syslog

import (
	"context"
	"fmt"
	"net"
)

const (
	maxDatagram = 64 << 10
	// socketBytes is asked for, to ride out a burst. The kernel may grant less.
	socketBytes = 8 << 20
)

func (r *reader) listenUDP() error {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(r.address))
	if err != nil {
		return err
	}
	_ = socket.SetReadBuffer(socketBytes) // Some kernels refuse it, and keep their default.
	r.task.Log.Info("listening", "protocol", "udp", "address", socket.LocalAddr().String())
	r.receivers.Go(func() {
		defer socket.Close()
		defer context.AfterFunc(r.listening, func() { socket.Close() })()
		for datagram := make([]byte, maxDatagram); ; {
			n, from, err := socket.ReadFromUDPAddrPort(datagram)
			if err != nil {
				r.stop(fmt.Errorf("receive a datagram: %w", err))
				return
			}
			message := frame{text: trimEnd(datagram[:n])}
			if len(message.text) > r.maxMessage {
				message.flaw = tooLong(r.maxMessage)
			}
			if len(message.text) > 0 {
				r.deliver(arrival{frame: message, peer: from.Addr().Unmap()})
			}
		}
	})
	return nil
}
