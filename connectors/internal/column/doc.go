// Package column turns JSON records into Parquet files. It owns a table's
// [Schema], the inference of types, and the _rescued column, which keeps
// whatever does not fit. It may import jsonscan, parquetfile, plugins/sdk and
// internal/suggest.
//
// A record takes two steps. [Record.Parse] validates it and changes nothing
// else, so a bad record leaves no trace; [Record.Lookup] then finds the values
// that choose its file. [Builder.Append] adds it to that file, and refuses no
// record.
//
// The builders of one task share a [Converter], which holds the schema as it
// grows. To commit: append every record, write each builder's file, record
// [Converter.Schema] in the ledger, and pass the ledger's schema to
// [Converter.Adopt].
//
// A converter and its builders belong to one goroutine at a time.
package column
