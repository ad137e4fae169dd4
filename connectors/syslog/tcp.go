package syslog

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// maxConnections leaves any more waiting to be accepted.
const maxConnections = 1024

func (r *reader) listenTCP(ctx context.Context) error {
	config := net.ListenConfig{Control: resetOnClose}
	config.SetMultipathTCP(false) // Its sockets do not pass every option on.
	listener, err := config.Listen(ctx, "tcp", r.address.String())
	if err != nil {
		return err
	}
	r.task.Log.Info("listening", "protocol", "tcp", "address", listener.Addr().String())
	r.receivers.Go(func() {
		defer listener.Close()
		defer context.AfterFunc(r.listening, func() { listener.Close() })()
		r.accept(listener.(*net.TCPListener))
	})
	return nil
}

// resetOnClose makes a reset the way that a socket ends, whoever closes it.
// Connections inherit that from the listener, and so have it before they are
// accepted.
func resetOnClose(_, _ string, socket syscall.RawConn) (err error) {
	controlErr := socket.Control(func(fd uintptr) {
		err = syscall.SetsockoptLinger(int(fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
	return errors.Join(controlErr, err)
}

func (r *reader) accept(listener *net.TCPListener) {
	for places := make(chan struct{}, maxConnections); ; {
		places <- struct{}{} // A stop frees them all.
		conn, err := listener.AcceptTCP()
		switch {
		case err == nil:
			r.receivers.Go(func() { r.receive(conn); <-places })
			continue
		case r.listening.Err() != nil:
			return
		}
		// A want of file descriptors is no reason to cut off those who have one.
		r.task.Log.Warn("could not accept a connection", "cause", err)
		<-places
		select {
		case <-time.After(time.Second):
		case <-r.listening.Done():
		}
	}
}

func (r *reader) receive(conn *net.TCPConn) {
	defer conn.Close()
	defer context.AfterFunc(r.listening, func() { _ = conn.SetReadDeadline(time.Now()) })() // It fails only once closed.
	peer := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()

	silent := true
	err := readFrames(conn, r.maxMessage, func(message frame) bool {
		silent = false
		return r.deliver(arrival{frame: message, peer: peer})
	})
	if errors.Is(err, io.EOF) && (silent || r.settle()) {
		_ = conn.SetLinger(-1) // Failing that, a reset errs on the safe side.
	}
}

// settle reports whether all that has been delivered so far became durable.
func (r *reader) settle() bool {
	settled := make(chan struct{})
	if !r.deliver(arrival{settled: settled}) {
		return false
	}
	select {
	case <-settled:
		return true
	case <-r.listening.Done():
	}
	// A stop follows hard on the last acknowledgement, which must win.
	select {
	case <-settled:
		return true
	default:
		return false
	}
}
