package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func sample(codec Codec, records int) Batch {
	w := Builder{Codec: codec}
	for i := range records {
		w.Add(int64(1000+i), fmt.Append(nil, i), bytes.Repeat([]byte{'v'}, 100))
	}
	return w.Build()
}

func TestFranzGoReadsBuiltAndFilteredBatches(t *testing.T) {
	for codec := range Zstd + 1 {
		b, err := Validate(sample(codec, 3), Rules{RequireKeys: true})
		if err != nil {
			t.Fatal(codec, err)
		}
		b.Assign(10, 4)
		if b, err = b.Filter(func(r Record) bool { return r.Offset != 11 }); err != nil {
			t.Fatal(codec, err)
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
			&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
		got := fmt.Sprint(fetched.Err, next)
		for _, r := range fetched.Records {
			got += fmt.Sprintf(" %d/%d/%d/%s/%d", r.Offset, r.LeaderEpoch, r.Timestamp.UnixMilli(), r.Key, len(r.Value))
		}
		if want := "<nil> 13 10/4/1000/0/100 12/4/1002/2/100"; got != want {
			t.Errorf("%v: got %s, want %s", codec, got, want)
		}
	}
}

func TestValidateRefusesBadBatches(t *testing.T) {
	sealed := func(edit func(Batch)) Batch {
		b := sample(None, 2)
		edit(b)
		b.seal()
		return b
	}
	var keyless Builder
	keyless.Add(0, nil, nil)
	for name, c := range map[string]struct {
		data Batch
		want error
	}{
		"empty":         {nil, ErrCorrupt},
		"cut short":     {sample(None, 2)[:100], ErrCorrupt},
		"flipped bit":   {append(sample(None, 1)[:sample(None, 1).Size()-1], 1), ErrCorrupt},
		"two batches":   {append(sample(None, 1), sample(None, 1)...), ErrInvalid},
		"too large":     {sample(None, 20), ErrTooLarge},
		"no key":        {keyless.Build(), ErrInvalid},
		"old magic":     {sealed(func(b Batch) { b[posMagic] = 1 }), ErrMagic},
		"unknown codec": {sealed(func(b Batch) { b.put16(posAttributes, 5) }), ErrCodec},
		"not gzip":      {sealed(func(b Batch) { b.put16(posAttributes, 1) }), ErrInvalid},
		"control":       {sealed(func(b Batch) { b.put16(posAttributes, attrControl) }), ErrInvalid},
		"transactional without a producer": {sealed(func(b Batch) {
			b.put16(posAttributes, attrTransactional)
			b.put64(posProducerID, -1)
			b.put16(posProducerEpoch, 0)
			b.put32(posBaseSequence, 0)
		}), ErrInvalid},
		"wrong count":  {sealed(func(b Batch) { b.put32(posCount, 3) }), ErrInvalid},
		"extra record": {sealed(func(b Batch) { b.put32(posCount, 1); b.put32(posLastOffsetDelta, 0) }), ErrInvalid},
		"wrong delta":  {sealed(func(b Batch) { b[HeaderSize+4] = 2 }), ErrInvalid},
		"no sequence":  {sealed(func(b Batch) { b.put64(posProducerID, 1) }), ErrInvalid},
	} {
		if _, err := Validate(c.data, Rules{MaxBytes: 1000, RequireKeys: true}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestValidateReadsXerialSnappyAndCorrectsTheMaxTimestamp(t *testing.T) {
	plain := sample(None, 3)
	b := append(slices.Clone(plain[:HeaderSize]), xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01"...)
	for chunk := range slices.Chunk(plain[HeaderSize:], 100) {
		block := snappy.Encode(nil, chunk)
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(block))), block...)
	}
	b.put16(posAttributes, int16(Snappy))
	b.put64(posMaxTimestamp, NoTimestamp)
	b.seal()
	for range 2 { // The second pass checks the new checksum.
		if _, err := Validate(b, Rules{}); err != nil || b.MaxTimestamp() != 1002 {
			t.Fatalf("got max timestamp %d and error %v", b.MaxTimestamp(), err)
		}
	}
}

func TestLogAppendTimeStandsForEveryRecord(t *testing.T) {
	b := sample(None, 2)
	b.SetLogAppendTime(5)
	if _, _, err := Next(b); err != nil {
		t.Fatal(err)
	}
	for r, err := range b.Records() {
		if err != nil || r.Timestamp != 5 {
			t.Errorf("got timestamp %d and error %v", r.Timestamp, err)
		}
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	for codec := Gzip; codec <= Zstd; codec++ {
		w := Builder{Codec: codec}
		w.Add(0, nil, make([]byte, usualBytes))
		size := w.Size() - HeaderSize
		b := w.Build()
		for limit, want := range map[int]error{usualBytes: ErrExpands, size - 1: ErrExpands, size: nil} {
			if _, err := Validate(b, Rules{MaxDecompressedBytes: limit}); !errors.Is(err, want) {
				t.Errorf("%v: %d bytes under a limit of %d: got %v, want %v", codec, size, limit, err, want)
			}
		}
	}
}

func TestSnappyBlockCannotClaimMoreThanItCouldHold(t *testing.T) {
	d := decompressor{limit: MaxDecompressedBytes}
	if _, err := d.decompress(Snappy, binary.AppendUvarint(nil, 100<<20)); !errors.Is(err, ErrInvalid) || cap(d.out) > 0 {
		t.Errorf("allocated %d bytes, and got %v", cap(d.out), err)
	}
}

func FuzzBothRecordReadersAgree(f *testing.F) {
	for _, size := range []int{0, 63, 64, 8191, 8192} {
		var w Builder
		w.Add(0, nil, make([]byte, size))
		f.Add([]byte(w.Build()[HeaderSize:]))
		w.Add(0, make([]byte, size), nil)
		f.Add([]byte(w.Build()[HeaderSize:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var fast, full layout
		if wellFormed := full.readAny(data); fast.readUsual(data) && (!wellFormed || fast != full) {
			t.Fatalf("read %+v, but in full %+v and %v", fast, full, wellFormed)
		}
	})
}

func TestValidateDoesNotAllocate(t *testing.T) {
	b := sample(None, 100)
	if n := testing.AllocsPerRun(100, func() { _, _ = Validate(b, Rules{}) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzValidate(f *testing.F) {
	for codec := range Zstd + 1 {
		f.Add([]byte(sample(codec, 3)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = slices.Clone(data); len(data) >= HeaderSize {
			Batch(data).seal() // Or nearly every input would stop at the checksum.
		}
		b, err := Validate(data, Rules{})
		if err != nil {
			return
		}
		b.Assign(0, 0)
		rest, err := b.Filter(func(r Record) bool { return r.Offset > 0 })
		if err != nil || b.Count() > 1 && rest.Count() != b.Count()-1 {
			t.Fatalf("a valid batch cannot be filtered: %v", err)
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	for codec := range Zstd + 1 {
		b.Run(codec.String(), func(b *testing.B) {
			data := sample(codec, 1000)
			b.SetBytes(int64(len(sample(None, 1000))))
			for b.Loop() {
				if _, err := Validate(data, Rules{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
