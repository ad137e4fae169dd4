package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/logchute/logchute/broker/internal/meta"
)

// scram is the server's side of RFC 5802, without channel binding.
//
// Libraries for it insist that the client's last message repeat the nonce exactly.
// Older releases of librdkafka, and so the kcat of most systems, put their own half
// in front of it a second time.
type scram struct {
	*Exchange
	mechanism meta.Mechanism

	header             string // of the client's first message
	clientNonce, nonce string
	transcript         string // the start of what both sides sign
}

const malformedSCRAM = "the SCRAM message is malformed"

// first answers "n,[a=user],n=user,r=nonce[,extensions]".
func (s *scram) first(message string) (string, error) {
	fields := strings.SplitN(message, ",", 5)
	if len(fields) < 4 {
		return "", failed(malformedSCRAM)
	}
	user, hasUser := strings.CutPrefix(fields[2], "n=")
	clientNonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	switch {
	case !hasUser || !hasNonce || clientNonce == "":
		return "", failed(malformedSCRAM)
	case fields[0] != "n" && fields[0] != "y":
		return "", failed("the broker has no channel binding")
	case fields[1] != "" && fields[1] != "a="+user:
		return "", failed(cannotActAs)
	}
	s.claim(strings.NewReplacer("=2C", ",", "=3D", "=").Replace(user), s.mechanism)

	s.header, s.clientNonce, s.nonce = fields[0]+","+fields[1]+",", clientNonce, clientNonce+rand.Text()
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(s.claimed.Salt), s.claimed.Iterations)
	s.transcript, s.next = message[len(s.header):]+","+reply+",", s.final
	return reply, nil
}

// final answers "c=header,r=nonce[,extensions],p=proof".
func (s *scram) final(message string) (string, error) {
	d := digestOf(s.mechanism)
	signed, encoded, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	fields := strings.SplitN(signed, ",", 3)
	switch {
	case err != nil || len(proof) != d().Size() || len(fields) < 2:
		return "", failed(malformedSCRAM)
	case fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.header)),
		fields[1] != "r="+s.nonce && fields[1] != "r="+s.clientNonce+s.nonce:
		return "", failed("the SCRAM message belongs to another exchange")
	}
	clientKey := d.mac(s.claimed.StoredKey, s.transcript+signed)
	subtle.XORBytes(clientKey, clientKey, proof)
	if err := s.conclude(d.sum(clientKey)); err != nil {
		return "", err
	}
	return "v=" + base64.StdEncoding.EncodeToString(d.mac(s.claimed.ServerKey, s.transcript+signed)), nil
}
