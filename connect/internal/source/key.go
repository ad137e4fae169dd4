package source

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/logchute/logchute/plugins/sdk"
)

// keyOf returns a JSON record's field as a key: a string's text, or any other
// value as it is written. That is what a Java producer's StringSerializer would
// send, so both choose the same partition. A field that is null or cannot be
// found gives no key.
func keyOf(value []byte, path sdk.FieldPath) []byte {
	decoder := jx.GetDecoder()
	defer jx.PutDecoder(decoder)
	decoder.ResetBytes(value)
	for _, name := range path {
		if !seek(decoder, name) {
			return nil
		}
	}
	switch decoder.Next() {
	case jx.Null:
		return nil
	case jx.String:
		text, err := decoder.StrBytes()
		if err != nil {
			return nil
		}
		if text == nil {
			return []byte{}
		}
		return text
	default:
		raw, _ := decoder.Raw() // A malformed record gets no key, and a sink rejects it.
		return bytes.TrimSpace(raw)
	}
}

// seek moves to the value of an object's first field of that name.
func seek(decoder *jx.Decoder, name string) bool {
	fields, err := decoder.ObjIter()
	if err != nil {
		return false
	}
	for fields.Next() {
		if string(fields.Key()) == name {
			return true
		}
		if decoder.Skip() != nil {
			break
		}
	}
	return false
}
