package kafka

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errProtocol marks a request that ends its connection because of what it is,
// as opposed to a connection that broke.
var errProtocol = errors.New("bad request")

const (
	// prefixSize covers a request's length, API key and version.
	prefixSize = 8
	// firstRead is the most that is allocated before any of a body has arrived.
	firstRead = 32 << 10
)

// frame is a request that has been admitted but not decoded.
type frame struct {
	api     api
	version int16
	size    int    // of data
	data    []byte // from the correlation id on
}

// readPrefix admits the next request by its length, key and version alone.
func (s *Server) readPrefix(r *bufio.Reader) (frame, error) {
	prefix, err := r.Peek(prefixSize)
	if err != nil {
		return frame{}, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	key := kmsg.Key(binary.BigEndian.Uint16(prefix[4:]))
	version := int16(binary.BigEndian.Uint16(prefix[6:]))

	a, known := s.apis[key]
	switch {
	case prefix[0] == 0x16 && prefix[1] == 0x03:
		return frame{}, fmt.Errorf("%w: a TLS handshake, but this listener is plaintext", errProtocol)
	case !known:
		return frame{}, fmt.Errorf("%w: API key %d (%s) is not served; is this a Kafka client?", errProtocol, key, key.Name())
	case size < prefixSize:
		return frame{}, fmt.Errorf("%w: a %s request cannot be %d bytes long", errProtocol, key.Name(), size)
	case size > a.maxBytes:
		return frame{}, a.tooLarge(size)
	case !a.supports(version) && key != kmsg.ApiVersions:
		return frame{}, fmt.Errorf("%w: %s version %d is outside the supported %d to %d", errProtocol, key.Name(), version, a.minVersion, a.maxVersion)
	}
	_, err = r.Discard(prefixSize)
	return frame{api: a, version: version, size: size - 4}, err
}

func (a api) tooLarge(size int) error {
	remedy := "ask for less at a time"
	if a.key == kmsg.Produce {
		remedy = "send less at a time, or raise socket.request.max.bytes"
	}
	return requestSize.errorf("a %s request of %d bytes is over the limit of %d; %s", a.key.Name(), size, a.maxBytes, remedy)
}

func (a api) supports(version int16) bool { return a.minVersion <= version && version <= a.maxVersion }

// readData reads the rest of the request into buf. It grows buf in step with
// the bytes that arrive, so a claimed length costs nothing by itself.
func (f *frame) readData(r io.Reader, buf []byte) error {
	f.data = buf[:0]
	for have := 0; have < f.size; have = len(f.data) {
		if have == cap(f.data) {
			f.data = append(make([]byte, 0, min(f.capacity(), max(4*have, firstRead))), f.data...)
		}
		f.data = f.data[:min(f.size, cap(f.data))]
		if _, err := io.ReadFull(r, f.data[have:]); err != nil {
			return err
		}
	}
	return nil
}

// request is a decoded frame.
type request struct {
	correlation int32
	clientID    string
	// body is nil for a version of ApiVersions that the server does not know.
	body kmsg.Request
}

// decode parses the frame. Byte slices in the result point into it.
func (f *frame) decode() (request, error) {
	body := f.api.key.Request()
	body.SetVersion(f.version)
	req, r := f.header(body)
	if !f.api.supports(f.version) {
		return request{correlation: req.correlation}, nil
	}

	var err error
	if produce, ok := req.body.(*kmsg.ProduceRequest); ok {
		err = decodeProduce(r, produce)
	} else if err = r.Complete(); err == nil {
		err = req.body.ReadFrom(r.Src)
	}
	if err != nil {
		return req, fmt.Errorf("%w: malformed %s version %d: %w", errProtocol, f.api.key.Name(), f.version, err)
	}
	return req, nil
}

// header reads up to the body, and returns a reader of the rest.
func (f *frame) header(body kmsg.Request) (request, *kbin.Reader) {
	r := &kbin.Reader{Src: f.data}
	req := request{correlation: r.Int32(), body: body}
	if id := r.NullableString(); id != nil {
		req.clientID = *id
	}
	if body.IsFlexible() {
		kmsg.SkipTags(r)
	}
	return req, r
}

// appendHeader starts a response, leaving its length for [setLength].
func appendHeader(dst []byte, correlation int32, resp kmsg.Response) []byte {
	dst = kbin.AppendInt32(kbin.AppendInt32(dst, 0), correlation)
	// A client reads the ApiVersions header before it knows which versions the
	// server has, so that header never has tags.
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	return dst
}

// setLength finishes a response, of which extra bytes are sent from elsewhere.
func setLength(response []byte, extra int) {
	binary.BigEndian.PutUint32(response, uint32(len(response)-4+extra))
}
