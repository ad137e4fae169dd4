package column

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

// The methods here shred the converter's current row into a builder's buffers.
// They take a value as the index of its token, and a slot: the number of the
// place, among all that its container has in this row group, where it belongs.
// Null and missing values cost nothing: they are the slots that no value takes.

func (b *Builder) appendObject(n *node, at, slot uint32) {
	c := b.converter
	text, tokens := c.row.record.padded(), c.row.record.Tokens
	c.objects++
	serial, step, expected := c.objects, c.row.enter(n), &n.first
	for i, end := at+1, tokens[at].Next; i < end; i = tokens[i].Next {
		t := &tokens[i]
		step.token = i
		member, key := *expected, (*[maxPatternSize]byte)(text[t.KeyStart:])
		if member == nil || !member.spelling.starts(key) {
			guess := n.byKey.guess(key, t.KeyEnd-t.KeyStart)
			if member = *guess; member == nil || !member.spelling.starts(key) {
				if member = c.member(n, i); member == nil {
					continue
				}
				*guess = member
			}
			*expected = member
		}
		expected = &member.next
		if member.seen == serial {
			c.rescue(i, DuplicateKey, nil)
			continue
		}
		member.seen = serial
		// Most values are plain strings, which are worth sparing a call.
		if buf := b.existing(member); t.Kind == jsonscan.String && member.kind == String && t.Flags == 0 && buf != nil {
			buf.take(slot)
			buf.values.AddBytes(text[t.Start+1 : t.End-1])
		} else {
			b.appendValue(member, t, i, slot)
		}
	}
	c.row.leave()
}

func (b *Builder) appendList(n *node, at uint32, buf *buffer) {
	c := b.converter
	tokens := c.row.record.Tokens
	step, end := c.row.enter(n), tokens[at].Next
	if n.element == nil || !n.element.typed {
		c.inferElement(n, at)
	}
	for i := at + 1; i < end; i = tokens[i].Next {
		if n.element != nil || tokens[i].Kind != jsonscan.Null && c.infer(n, nil, nil, i) != nil {
			b.appendValue(n.element, &tokens[i], i, buf.places+step.index)
		}
		step.index++
	}
	buf.addLength(step.index)
	c.row.leave()
}

func (b *Builder) appendMap(n *node, at uint32, buf *buffer) {
	c, record := b.converter, b.converter.row.record
	step, keys := c.row.enter(n), b.buffer(n.keys)
	c.objects++
	serial, length := c.objects, uint32(0)
	for i, end := at+1, record.Tokens[at].Next; i < end; i = record.Tokens[i].Next {
		t := &record.Tokens[i]
		step.token = i
		switch key := record.key(t); {
		case t.KeyFlags&jsonscan.LoneSurrogate != 0:
			c.rescue(i, BadName, nil)
		case c.row.mapKeys.add(serial, key) > 1:
			c.rescue(i, DuplicateKey, nil)
		default:
			keys.values.AddBytes(key)
			b.appendValue(n.element, t, i, buf.places+length)
			length++
		}
	}
	buf.addLength(length)
	c.row.leave()
}

func (b *Builder) appendValue(n *node, t *jsonscan.Token, at, slot uint32) {
	if t.Kind == jsonscan.Null {
		return
	}
	if n.kind == inFolder {
		b.converter.leaveOut(n, at)
		return
	}
	record, buf := b.converter.row.record, b.existing(n)
	if buf == nil {
		buf = b.buffer(n)
	}
	switch {
	case n.kind == Int64 && t.Kind == jsonscan.Number && t.Flags == 0 && t.End-t.Start <= 18 && record.Text[t.Start] != '-':
		buf.addInt64(n, int64(digitsValue(record.padded(), t.Start, t.End)))
	case n.kind == String && t.Kind == jsonscan.String && t.Flags&jsonscan.LoneSurrogate == 0:
		buf.values.AddBytes(record.contents(t))
	case n.kind == Boolean && t.Kind == jsonscan.Bool:
		buf.values.AddBool(record.Text[t.Start] == 't')
	case n.kind == Struct && t.Kind == jsonscan.Object:
		b.appendObject(n, at, buf.places)
		buf.places++
	case n.kind == List && t.Kind == jsonscan.Array:
		b.appendList(n, at, buf)
	case n.kind == Map && t.Kind == jsonscan.Object:
		b.appendMap(n, at, buf)
	case n.kind == JSON && !record.hasLoneSurrogate(at):
		buf.values.AddBytes(record.verbatim(t))
	case t.Kind == jsonscan.String && b.convertString(n, record.contents(t), buf):
	case t.Kind == jsonscan.Number && b.convertNumber(n, t, buf):
	default:
		b.misfit(n, at, slot)
		return
	}
	buf.take(slot)
}

// convertString adds the value that text spells, if it is of n's type.
func (b *Builder) convertString(n *node, text []byte, buf *buffer) (ok bool) {
	var value int64
	switch n.kind {
	case Timestamp:
		value, ok = n.minute.parseTimestamp(text)
	case Date:
		value, ok = parseDate(text)
	case Decimal:
		return buf.addDecimal(n, text)
	case Binary:
		row := &b.converter.row
		decoded, err := base64.StdEncoding.AppendDecode(row.bytes[:0], text)
		if row.bytes = decoded; err == nil {
			buf.values.AddBytes(decoded)
		}
		return err == nil
	}
	if ok {
		buf.values.AddInt(value)
	}
	return ok
}

// convertNumber adds a number, if n's type holds it or can widen to hold it.
func (b *Builder) convertNumber(n *node, t *jsonscan.Token, buf *buffer) bool {
	record := b.converter.row.record
	if n.kind == Double || n.canWiden() && t.Flags&fractional != 0 {
		if value, ok := record.double(t); ok {
			n.kind = Double
			buf.addDouble(value)
			return true
		}
	}
	switch n.kind {
	case Int32, Int64:
		value, ok := record.integer(t)
		if ok = ok && (n.kind == Int64 || value == int64(int32(value))); ok {
			buf.addInt64(n, value)
		}
		return ok
	case Decimal:
		return buf.addDecimal(n, record.verbatim(t))
	}
	return false
}

// leaveOut drops a partition field, unless its folder does not preserve it.
func (c *Converter) leaveOut(n *node, at uint32) {
	record := c.row.record
	switch t := &record.Tokens[at]; {
	case t.Flags&(jsonscan.Marked|jsonscan.LoneSurrogate) != 0:
		c.rescue(at, PartitionValue, nil)
	case len(n.path) > 1 && record.Lookup(n.path).token != t:
		// The folder was chosen by an earlier duplicate of an enclosing key.
		c.rescue(at, DuplicateKey, nil)
	}
}

func (b *Builder) appendMetadata(from *Origin, slot uint32) {
	c := b.converter
	topic, partition, offset, timestamp, key := c.metadata[0], c.metadata[1], c.metadata[2], c.metadata[3], c.metadata[4]
	c.row.bytes = append(c.row.bytes[:0], from.Partition.Topic...)
	b.take(topic, slot).AddBytes(c.row.bytes)
	b.take(partition, slot).AddInt(int64(from.Partition.Index))
	b.take(offset, slot).AddInt(int64(from.Offset))
	if !from.Timestamp.IsZero() {
		b.take(timestamp, slot).AddInt(from.Timestamp.UnixMicro())
	}
	switch {
	case from.Key == nil:
	case utf8.Valid(from.Key):
		b.take(key, slot).AddBytes(from.Key)
	default:
		c.rescueKey(key.name, from.Key)
	}
}
