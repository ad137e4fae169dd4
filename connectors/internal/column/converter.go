package column

import (
	"fmt"
	"slices"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
	"github.com/logchute/logchute/plugins/sdk"
)

// RescuedColumn is the JSON column, in every file, for what fits no other.
const RescuedColumn = "_rescued"

// Config describes a table to a converter.
type Config struct {
	// Committed is the ledger's schema, and Declared is from ParseColumns.
	Committed, Declared Schema
	// PartitionFields are left out of files, declared or not: their values are
	// in the names of folders.
	PartitionFields []sdk.FieldPath
	// FolderColumns are the columns that readers make from the names of
	// folders: dt, hour or month, and one for each partition field. Any other
	// top-level field with such a name lands as <name>_.
	FolderColumns []string
	// Metadata adds _topic, _partition, _offset, _timestamp and _key.
	Metadata bool
	Codec    parquetfile.Codec
	// OnRescue, if set, is called from Append the first time that a column has
	// a value rescued.
	OnRescue func(Rescue)
}

// Converter holds the schema that the files of one task share, and the scratch
// space for building them.
type Converter struct {
	config   Config
	reserved reservedNames
	root     *node
	// metadata is empty, or has a node for each of metadataColumns.
	metadata []*node
	rescued  *node

	ids, ranks int    // the last given out
	objects    uint64 // the serial number of the last object appended
	columns    int    // leaves, the generated ones aside
	waiting    int    // containers that are not typed, or were replaced

	row     row
	rescues rescueCounts
	scratch scratch
}

func metadataColumns() Schema {
	return Schema{
		{"_topic", Type{Kind: String}},
		{"_partition", Type{Kind: Int32}},
		{"_offset", Type{Kind: Int64}},
		{"_timestamp", Type{Kind: Timestamp}},
		{"_key", Type{Kind: String}},
	}
}

// NewConverter returns a converter, or an error that wraps a *ConflictError if
// the configuration contradicts a committed column.
func NewConverter(config Config) (*Converter, error) {
	c := &Converter{config: config, root: &node{kind: Struct, typed: true}, scratch: newScratch(config.Codec)}
	c.initStruct(c.root)
	generated := Schema{{RescuedColumn, Type{Kind: JSON}}}
	if config.Metadata {
		generated = append(metadataColumns(), generated...)
	}
	for _, name := range config.FolderColumns {
		c.reserved = append(c.reserved, fold(name))
	}
	for i, f := range generated {
		c.reserved = append(c.reserved, f.Name)
		n := c.newNode(c.root, f.Name, f.Type)
		n.frozen, n.rank = true, unranked+1+i
	}
	c.columns = 0
	c.metadata, c.rescued = slices.Clone(c.root.members[:len(generated)-1]), c.root.members[len(generated)-1]

	if _, err := config.Committed.Merge(generated); err != nil {
		return nil, fmt.Errorf("a generated column clashes with the table: %w; turn metadata off, or land in a new path", err)
	}
	declared := c.Declared()
	if _, err := config.Committed.Merge(declared); err != nil {
		return nil, fmt.Errorf("columns contradicts the table: %w; declare it as it is, or change it with `logchute replay --from earliest`", err)
	}
	if err := c.Adopt(config.Committed); err != nil {
		return nil, err
	}
	if err := c.adoptFields(c.root, declared, "", false); err != nil {
		return nil, fmt.Errorf("columns contradicts itself: %w", err)
	}
	return c, nil
}

// Renames reports whether a top-level field of that name lands as <name>_.
func (c *Converter) Renames(name []byte) bool { return c.reserved.suffix(name) != "" }

// Declared returns the declarations that are for columns of files, under
// the names that they land as.
func (c *Converter) Declared() Schema {
	declared := slices.Clone(c.config.Declared)
	for _, path := range c.config.PartitionFields {
		declared = without(declared, path)
	}
	for i, f := range declared {
		if c.reserved.has(f.Name) {
			declared[i].Name += "_"
		}
	}
	return declared
}

// without returns s without the column at path, nor any struct thus emptied.
func without(s Schema, path sdk.FieldPath) Schema {
	var rest Schema
	for _, f := range s {
		if len(path) > 0 && f.Name == path[0] && (len(path) == 1 || f.Kind == Struct) {
			if f.Fields = without(f.Fields, path[1:]); len(path) == 1 || len(f.Fields) == 0 {
				continue
			}
		}
		rest = append(rest, f)
	}
	return rest
}

// Schema returns the columns of the files that would be written now. Files
// written earlier have a part of them, with the same types.
func (c *Converter) Schema() Schema { return c.root.fullType().Fields }

// Adopt takes in the ledger's schema: its columns are added, and their types
// can no longer change. Call it after each commit. Calling it also before files
// are written lets integers follow a column that another task made a double.
//
// The error is a *ConflictError if this converter inferred something else.
// Discard the converter and its builders then, and convert the records again.
func (c *Converter) Adopt(committed Schema) error {
	return c.adoptFields(c.root, committed, "", true)
}

func (c *Converter) adoptFields(parent *node, fields Schema, path string, committed bool) error {
	for _, f := range fields {
		if err := c.adopt(parent, parent.byName[fold(f.Name)], f, joinPath(path, f.Name), committed); err != nil {
			return err
		}
	}
	return nil
}

// adopt makes n, a child of parent or nil, agree with want.
func (c *Converter) adopt(parent, n *node, want Field, path string, committed bool) error {
	switch {
	case n == nil:
		n = c.newNode(parent, want.Name, want.Type)
	case n.name == want.Name && want.sameKind(n.ownType()):
	case !n.typed:
		c.replace(n, want.Name, want.Type)
	case n.name == want.Name && want.Kind == Double && n.canWiden():
		n.kind = Double
	default:
		return &ConflictError{Column: path, Have: want, Want: Field{Name: n.name, Type: n.fullType()}}
	}
	if n.frozen = true; committed {
		c.place(n)
	}
	if want.Element != nil {
		return c.adopt(n, n.element, Field{Type: *want.Element}, path+anyElement, committed)
	}
	return c.adoptFields(n, want.Fields, path, committed)
}
