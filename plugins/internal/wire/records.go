package wire

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	nullSize    = -1
	noTimestamp = math.MinInt64
)

// Pack copies records into columns, whose memory it uses again.
func Pack(into *pb.Records, records []sdk.Record) {
	keys, values, timestamps, offsets := into.KeySizes[:0], into.ValueSizes[:0], into.Timestamps[:0], into.Offsets[:0]
	counts, headers, data := into.HeaderCounts[:0], into.HeaderSizes[:0], into.Data[:0]
	add := func(field []byte) int32 {
		if field == nil {
			return nullSize
		}
		data = append(data, field...)
		return int32(len(field))
	}
	for i := range records {
		record := &records[i]
		keys, values = append(keys, add(record.Key)), append(values, add(record.Value))
		millis := int64(noTimestamp)
		if !record.Timestamp.IsZero() {
			millis = record.Timestamp.UnixMilli()
		}
		timestamps, offsets, counts = append(timestamps, millis), append(offsets, int64(record.Offset)), append(counts, uint32(len(record.Headers)))
		for _, header := range record.Headers {
			data = append(data, header.Key...)
			headers = append(headers, int32(len(header.Key)), add(header.Value))
		}
	}
	if len(headers) == 0 {
		counts = counts[:0]
	}
	into.KeySizes, into.ValueSizes, into.Timestamps, into.Offsets = keys, values, timestamps, offsets
	into.HeaderCounts, into.HeaderSizes, into.Data = counts, headers, data
}

var errColumns = errors.New("a batch's sizes do not match its data")

// Unpack returns records that point into packed, in the memory of into.
func Unpack(into []sdk.Record, packed *pb.Records) ([]sdk.Record, error) {
	n := len(packed.GetValueSizes())
	if packed == nil {
		return into[:0], nil
	}
	fullOrEmpty := func(length int) bool { return length == n || length == 0 }
	if len(packed.KeySizes) != n || len(packed.Timestamps) != n || !fullOrEmpty(len(packed.Offsets)) || !fullOrEmpty(len(packed.HeaderCounts)) {
		return nil, errColumns
	}
	data, headers, sound := packed.Data, packed.HeaderSizes, true
	if data == nil {
		data = []byte{} // An empty value cut from it must not pass for a tombstone.
	}
	take := func(size int32) (field []byte) {
		if size >= 0 && int(size) <= len(data) {
			field, data = data[:size:size], data[size:]
		} else if size != nullSize {
			sound = false
		}
		return field
	}
	records := slices.Grow(into[:0], n)[:n]
	for i := range records {
		record := &records[i]
		*record = sdk.Record{Key: take(packed.KeySizes[i]), Value: take(packed.ValueSizes[i])}
		if millis := packed.Timestamps[i]; millis != noTimestamp {
			record.Timestamp = time.UnixMilli(millis)
		}
		if len(packed.Offsets) > 0 {
			record.Offset = sdk.Offset(packed.Offsets[i])
		}
		if len(packed.HeaderCounts) == 0 {
			continue
		}
		for range packed.HeaderCounts[i] {
			if len(headers) < 2 {
				return nil, errColumns
			}
			record.Headers = append(record.Headers, sdk.Header{Key: string(take(headers[0])), Value: take(headers[1])})
			headers = headers[2:]
		}
	}
	if !sound || len(data) > 0 || len(headers) > 0 {
		return nil, errColumns
	}
	return records, nil
}

// EncodeRejections converts rejections. An index that cannot be stays out of
// range, for the host to refuse.
func EncodeRejections(rejections []sdk.Rejection) []*pb.Rejection {
	return Each(rejections, func(r sdk.Rejection) *pb.Rejection {
		return &pb.Rejection{Index: uint32(r.Index), Reason: Text(r.Reason)}
	})
}

// DecodeRejections converts the rejections of a batch of n records, and returns
// them in order and one to a record.
func DecodeRejections(encoded []*pb.Rejection, n int) ([]sdk.Rejection, error) {
	var rejections []sdk.Rejection
	for _, r := range encoded {
		if int64(r.Index) >= int64(n) {
			return nil, fmt.Errorf("it rejected record %d of a batch of %d", int32(r.Index), n)
		}
		rejections = append(rejections, sdk.Rejection{Index: int(r.Index), Reason: r.Reason})
	}
	slices.SortStableFunc(rejections, func(a, b sdk.Rejection) int { return a.Index - b.Index })
	return slices.CompactFunc(rejections, func(a, b sdk.Rejection) bool { return a.Index == b.Index }), nil
}
