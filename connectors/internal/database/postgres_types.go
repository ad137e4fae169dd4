package database

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
)

// typeSQL finds what a domain or an array is made of. Some types have elements
// and are no arrays, such as point.
const typeSQL = `
SELECT t.typbasetype, e.oid, e.typdelim
FROM pg_catalog.pg_type t
LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND t.typoutput = 'pg_catalog.array_out'::regproc
WHERE t.oid = $1`

// Type returns how to write values of a type. The connection must not be busy.
func (p *Postgres) Type(ctx context.Context, oid uint32) (Type, error) {
	switch oid {
	case pgtype.BoolOID:
		return Type{Kind: Boolean}, nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return Type{Kind: Integer}, nil
	case pgtype.Float4OID, pgtype.Float8OID:
		return Type{Kind: Float}, nil
	case pgtype.NumericOID:
		return Type{Kind: Decimal}, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return Type{Kind: JSON}, nil
	case pgtype.ByteaOID:
		return Type{Kind: Hex}, nil
	case pgtype.TimestamptzOID:
		return Type{Kind: Instant}, nil
	case pgtype.TimestampOID:
		return Type{Kind: LocalTime}, nil
	}
	t, known := p.types[oid]
	if known {
		return t, nil
	}
	rows, err := p.Query(ctx, typeSQL, strconv.FormatUint(uint64(oid), 10))
	if err != nil || len(rows) == 0 { // A type that has been dropped is text.
		return t, err
	}
	switch base, element := ParseOID(rows[0][0]), ParseOID(rows[0][1]); {
	case base != 0:
		t, err = p.Type(ctx, base)
	case element != 0 && len(rows[0][2]) == 1:
		t = Type{Kind: Array, Element: new(Type), Delimiter: rows[0][2][0]}
		*t.Element, err = p.Type(ctx, element)
	}
	if err == nil {
		p.types[oid] = t
	}
	return t, err
}

// ParseOID reads an object's id from a query's result. Null is 0.
func ParseOID(text string) uint32 {
	oid, _ := strconv.ParseUint(text, 10, 32)
	return uint32(oid)
}
