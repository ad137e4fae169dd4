package format

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

const messageField = "message"

// plainLines makes a record of each line of text, or of each run of lines that
// starts with one that matches Multiline.
type plainLines struct {
	*File
	cr     bool
	fields []field
	// message is the key of the whole text, unless a group has taken its name.
	message []byte
}

// field is the named groups of the pattern that share a name. The first that
// takes part in a match gives the value.
type field struct {
	column
	groups []int
}

func newPlainLines(file *File, cr bool) *plainLines {
	p := &plainLines{File: file, cr: cr, message: keyOf(messageField)}
	if file.Pattern == nil {
		return p
	}
	for group, name := range file.Pattern.SubexpNames() {
		if i := slices.IndexFunc(p.fields, func(f field) bool { return f.Name == name }); i >= 0 {
			p.fields[i].groups = append(p.fields[i].groups, group)
		} else if name != "" {
			declared := Column{Name: name, Type: cmp.Or(file.Types[name], String), Comma: file.Decimal == ',', Order: file.DateOrder}
			p.fields = append(p.fields, field{column{Column: declared, key: keyOf(name), declared: true}, []int{group}})
		}
		if name == messageField {
			p.message = nil
		}
	}
	return p
}

func (p *plainLines) Parse(out *Batch, in Input) (step Step, err error) {
	for step.Bytes < len(in.Data) && !out.Full() {
		rest, number := in.Data[step.Bytes:], in.Line+step.Lines
		taken := p.take(rest, in, number)
		if taken.Bytes == 0 {
			break
		}
		if raw := TrimLine(bytes.TrimRight(rest[:taken.Bytes], "\r\n")); !isBlank(raw) {
			switch text, err := p.appendRecord(out.Text, raw, number); {
			case err != nil:
				out.Reject(raw, p.where(number), err)
			case len(text)-len(out.Text) > p.MaxRecordBytes:
				return p.tooLarge(in, step, len(text)-len(out.Text))
			default:
				out.Keep(text)
			}
		}
		step.Bytes += taken.Bytes
		step.Lines += taken.Lines
	}
	return step, nil
}

// take returns the extent of the first record, if all of it is there. Only the
// start of the next shows that, or else a file that has gone quiet.
func (p *plainLines) take(data []byte, in Input, number int64) (taken Step) {
	for {
		line, size := nextLine(data[taken.Bytes:], p.cr)
		switch {
		case size == 0 && in.End < Quiet:
			return Step{}
		case taken.Bytes > 0 && len(line) > 0 && p.Multiline.Match(line):
			return taken
		case size == 0 && in.End >= Last:
			return Step{len(data), taken.Lines}
		case size == 0 && len(line) > 0:
			p.awaitNewline(in, number+taken.Lines)
			return Step{}
		case size == 0:
			return taken
		}
		taken.Bytes += size
		taken.Lines++
		if p.Multiline == nil || taken.Lines == 1 && isBlank(line) {
			return taken
		}
	}
}

func (p *plainLines) appendRecord(dst, raw []byte, number int64) ([]byte, error) {
	text, err := p.toUTF8(raw, number)
	if err != nil {
		return nil, err
	}
	if p.Multiline != nil && bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte{'\n'})
		if p.cr {
			text = bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'})
		}
	}
	var match []int
	message := p.message
	if p.Pattern != nil {
		if match = p.Pattern.FindSubmatchIndex(text); match == nil {
			p.Warn("pattern", "a line does not match the pattern, so its record has only a message", "line", number)
			message = keyOf(messageField)
		}
	}
	dst = append(dst, '{')
	for i := 0; match != nil && i < len(p.fields); i++ {
		f := &p.fields[i]
		var value []byte
		if j := slices.IndexFunc(f.groups, func(group int) bool { return match[2*group] >= 0 }); j >= 0 {
			value = text[match[2*f.groups[j]]:match[2*f.groups[j]+1]]
		}
		var fits bool
		if dst, fits = p.appendValue(append(dst, f.key...), &f.column, value); !fits {
			return nil, fmt.Errorf("%s: %s", f.Name, f.misfit(value))
		}
		dst = append(dst, ',')
	}
	if message != nil {
		dst = append(appendString(append(dst, message...), text), ',')
	}
	dst[len(dst)-1] = '}'
	return dst, nil
}
