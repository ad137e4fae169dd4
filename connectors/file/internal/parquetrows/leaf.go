package parquetrows

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// appender appends a value that is not null as JSON.
type appender func(dst []byte, v parquet.Value) []byte

const (
	// exactDigits is how many digits survive in a reader that uses doubles.
	exactDigits = 15
	maxScale    = 1000
	daySeconds  = 24 * 60 * 60
)

func appenderOf(t parquet.Type, zone *time.Location) appender {
	switch logical := logicalType(t).(type) {
	case *format.StringType, *format.EnumType:
		return func(dst []byte, v parquet.Value) []byte { return appendString(dst, v.ByteArray()) }
	case *format.JsonType:
		return appendJSON
	case *format.UUIDType:
		return func(dst []byte, v parquet.Value) []byte {
			id := v.ByteArray()
			return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}
	case *format.Float16Type:
		return appendFloat16
	case *format.IntType:
		if !logical.IsSigned {
			return appendUnsigned
		}
	case *format.DecimalType:
		if logical.Scale >= 0 && logical.Scale <= maxScale {
			return func(dst []byte, v parquet.Value) []byte { return appendDecimal(dst, v, logical) }
		}
	case *format.DateType:
		return func(dst []byte, v parquet.Value) []byte {
			return appendTime(dst, time.Unix(integer(v)*daySeconds, 0).UTC(), time.DateOnly)
		}
	case *format.TimeType:
		return func(dst []byte, v parquet.Value) []byte {
			return appendTime(dst, instant(v, logical.Unit), "15:04:05.999999999")
		}
	case *format.TimestampType:
		return func(dst []byte, v parquet.Value) []byte {
			switch t := instant(v, logical.Unit); {
			case logical.IsAdjustedToUTC:
				return appendTime(dst, t, time.RFC3339Nano)
			case zone == nil:
				return appendTime(dst, t, "2006-01-02T15:04:05.999999999")
			default:
				t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
				return appendTime(dst, t.UTC(), time.RFC3339Nano)
			}
		}
	}
	return appendPhysical
}

func appendPhysical(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, integer(v), 10)
	case parquet.Int96: // A timestamp of Impala, Hive or Spark: nanoseconds, and a Julian day.
		const julianEpoch = 2_440_588
		words := v.Int96()
		t := time.Unix((int64(words[2])-julianEpoch)*daySeconds, int64(words[1])<<32|int64(words[0]))
		return appendTime(dst, t.UTC(), time.RFC3339Nano)
	case parquet.Float:
		return appendFloat(dst, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(dst, v.Double(), 64)
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.ByteArray()), '"')
	}
	return append(dst, "null"...)
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendUnsigned(dst []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(dst, v.Uint64(), 10)
}

// appendFloat gives whole numbers a point, so that a sink makes a column of
// doubles. JSON has no NaN or infinity, so those are strings.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return strconv.AppendQuote(dst, strconv.FormatFloat(f, 'g', -1, bits))
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'g', -1, bits); !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendFloat16(dst []byte, v parquet.Value) []byte {
	bits := int(binary.LittleEndian.Uint16(v.ByteArray()))
	exponent, fraction := bits>>10&0x1F, bits&0x3FF
	f := math.Ldexp(float64(0x400|fraction), exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(float64(fraction), -24)
	case exponent == 0x1F && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1F:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		f = -f
	}
	return appendFloat(dst, f, 64)
}

// appendDecimal writes a string if the column may have too many digits for a double.
func appendDecimal(dst []byte, v parquet.Value, t *format.DecimalType) []byte {
	unscaled := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		unscaled.SetInt64(integer(v))
	} else if raw := v.ByteArray(); unscaled.SetBytes(raw).BitLen() == 8*len(raw) && len(raw) > 0 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	text, negative := strings.CutPrefix(unscaled.String(), "-")
	if scale := int(t.Scale); scale > 0 {
		text = strings.Repeat("0", max(scale+1-len(text), 0)) + text
		text = text[:len(text)-scale] + "." + text[len(text)-scale:]
	}
	if negative {
		text = "-" + text
	}
	if t.Precision > exactDigits {
		return strconv.AppendQuote(dst, text)
	}
	return append(dst, text...)
}

func appendJSON(dst []byte, v parquet.Value) []byte {
	compact := bytes.NewBuffer(dst)
	if json.Compact(compact, v.ByteArray()) != nil {
		return appendString(dst, v.ByteArray())
	}
	return compact.Bytes()
}

func instant(v parquet.Value, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(integer(v)).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(integer(v)).UTC()
	}
	return time.Unix(0, integer(v)).UTC()
}

func appendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.AppendFormat(append(dst, '"'), layout), '"')
}
