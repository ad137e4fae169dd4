package database

import (
	"bytes"

	"github.com/go-faster/jx"
)

// maxDimensions is PostgreSQL's own limit.
const maxDimensions = 6

// writeArray writes an array as PostgreSQL prints it, such as {{1,NULL},{"a b",""}}.
// Lower bounds other than 1, as in [0:1]={7,8}, are left out.
func (t Type) writeArray(w *jx.Writer, text []byte) bool {
	if bytes.HasPrefix(text, []byte("[")) {
		_, text, _ = bytes.Cut(text, []byte("="))
	}
	p := arrayParser{Type: t, w: w, rest: text}
	return p.take('{') && p.list(1) && len(p.rest) == 0
}

type arrayParser struct {
	Type
	w    *jx.Writer
	rest []byte
}

func (p *arrayParser) take(c byte) bool {
	if len(p.rest) == 0 || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// list reads from after an opening brace to after its partner.
func (p *arrayParser) list(dimension int) bool {
	p.w.ArrStart()
	for first := true; !p.take('}'); first = false {
		if !first {
			if !p.take(p.Delimiter) {
				return false
			}
			p.w.Comma()
		}
		if !p.item(dimension) {
			return false
		}
	}
	p.w.ArrEnd()
	return true
}

func (p *arrayParser) item(dimension int) bool {
	switch {
	case p.take('{'):
		return dimension < maxDimensions && p.list(dimension+1)
	case p.take('"'):
		return p.quoted()
	}
	end := bytes.IndexAny(p.rest, string([]byte{'}', p.Delimiter}))
	if end <= 0 {
		return false
	}
	cell := p.rest[:end]
	if p.rest = p.rest[end:]; string(cell) == "NULL" {
		cell = nil
	}
	p.Element.Write(p.w, cell)
	return true
}

func (p *arrayParser) quoted() bool {
	cell := []byte{}
	for !p.take('"') {
		if p.take('\\'); len(p.rest) == 0 {
			return false
		}
		cell, p.rest = append(cell, p.rest[0]), p.rest[1:]
	}
	p.Element.Write(p.w, cell)
	return true
}
