package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// table is what the catalog says of one of the pipeline file's tables.
type table struct {
	tableID
	Schema, Relation string
	// Kind and Persistence are pg_class's letters.
	Kind, Persistence string
	// Unidentified names the table, or a partition of it, whose changes would not
	// say which row they are to.
	Unidentified string
	Published    bool
	// Filter and Columns are what the publication lets through.
	Filter  string
	Columns []attribute
	// KeyNames is the replica identity's index, or else the primary key.
	KeyNames []string
	// key is KeyNames as indexes into Columns. It is empty unless all are there.
	key []int
}

type attribute struct {
	Name string
	Type uint32
	// Cast makes a parameter compare as the column does.
	Cast string
}

// tablesSQL describes the tables in the JSON array $1, for publication $2. It goes
// through to_jsonb for what only newer servers have.
const tablesSQL = `
WITH published AS MATERIALIZED (
	SELECT schemaname, tablename, to_jsonb(p) AS facts FROM pg_publication_tables p WHERE pubname = $2
)
SELECT json_build_object(
	'name', wanted.name, 'oid', c.oid::int8, 'schema', n.nspname, 'relation', c.relname,
	'kind', c.relkind, 'persistence', c.relpersistence,
	'published', p.facts IS NOT NULL, 'filter', p.facts->>'rowfilter',
	'member', (
		SELECT r.oid::int8 FROM pg_publication_rel r JOIN pg_publication ON pg_publication.oid = prpubid
		WHERE pubname = $2 AND prrelid = c.oid),
	'unidentified', (
		SELECT part.oid::regclass::text FROM pg_class part
		WHERE part.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AND part.relreplident <> 'f'
			AND (c.relreplident = 'f' OR NOT EXISTS (
				SELECT FROM pg_index WHERE indrelid = part.oid AND indimmediate AND indisvalid
					AND CASE part.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END))
		ORDER BY part.oid LIMIT 1),
	'columns', (
		SELECT json_agg(json_build_object('name', attname, 'type', atttypid::int8, 'cast',
			format_type(atttypid, atttypmod) || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '')) ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
			AND coalesce(p.facts->'attnames' ? attname, true)
			AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000)),
	'keyNames', (
		SELECT json_agg(attname ORDER BY k.n)
		FROM pg_index, unnest(indkey) WITH ORDINALITY AS k (attnum, n), pg_attribute a
		WHERE indrelid = c.oid AND indimmediate AND indisvalid AND k.n <= indnkeyatts AND attrelid = c.oid AND a.attnum = k.attnum
			AND CASE c.relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END))
FROM json_array_elements_text($1) WITH ORDINALITY AS wanted (name, n)
JOIN pg_class c ON c.oid = to_regclass(wanted.name)
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN published p ON p.schemaname = n.nspname AND p.tablename = c.relname
ORDER BY wanted.n`

// describe returns those of the source's tables that exist.
func (s *source) describe(ctx context.Context, conn *database.Postgres) ([]*table, error) {
	names, _ := json.Marshal(s.Tables) // Text always encodes.
	rows, err := conn.Query(ctx, tablesSQL, string(names), s.Publication)
	if err != nil {
		return nil, fmt.Errorf("look up the tables %q: %w", s.Tables, err)
	}
	var tables []*table
	for _, row := range rows {
		t := new(table)
		if err := json.Unmarshal([]byte(row[0]), t); err != nil {
			return nil, fmt.Errorf("read the description of a table: %w", err)
		}
		if i := slices.IndexFunc(tables, func(other *table) bool { return other.OID == t.OID }); i >= 0 {
			return nil, sdk.Permanent(fmt.Errorf("tables has %s and %s, which are one table; take one out", tables[i].Name, t.Name))
		}
		t.key = indexes(t.KeyNames, t.Columns, func(a attribute) string { return a.Name })
		tables = append(tables, t)
	}
	return tables, nil
}

// indexes finds each name among the columns. It returns nil if any is missing.
func indexes[C any](names []string, columns []C, nameOf func(C) string) (found []int) {
	for _, name := range names {
		i := slices.IndexFunc(columns, func(c C) bool { return nameOf(c) == name })
		if i < 0 {
			return nil
		}
		found = append(found, i)
	}
	return found
}

func (t *table) partitioned() bool { return t.Kind == "p" }

func (t *table) quoted() string {
	return database.QuotePostgres(t.Schema) + "." + database.QuotePostgres(t.Relation)
}

// target is the table in SQL: with its partitions, but not the tables that inherit from it.
func (t *table) target() string {
	if t.partitioned() {
		return t.quoted()
	}
	return "ONLY " + t.quoted()
}

// keySQL lists something for each column of the key.
func (t *table) keySQL(each func(n int, column attribute) string) string {
	var items []string
	for n, i := range t.key {
		items = append(items, each(n, t.Columns[i]))
	}
	return strings.Join(items, ", ")
}

// keyParameters stands for a value of the key, in parameters from $first on.
func (t *table) keyParameters(first int) string {
	return "ROW(" + t.keySQL(func(n int, column attribute) string { return fmt.Sprintf("$%d::%s", first+n, column.Cast) }) + ")"
}

// order changes whenever the order of the key does.
func (t *table) order() string {
	return t.keySQL(func(_ int, column attribute) string { return column.Name + " " + column.Cast })
}
