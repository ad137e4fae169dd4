// Package parquetfile encodes Parquet column chunks and assembles them into
// files. It knows nothing of JSON or of tables.
//
// It takes the Thrift metadata and the codecs from xitongsys/parquet-go, and
// writes version 1 pages, PLAIN or RLE_DICTIONARY, itself: that library's
// writers record statistics that make readers skip rows that match. It imports
// nothing else of this module.
//
// The caller collects a column's [Values] and [Levels], has an [Encoder] turn
// them into a [Chunk], and hands chunks to a [Writer]. A chunk holds neither a
// name nor a file offset, so it can wait anywhere until its file is written.
package parquetfile
