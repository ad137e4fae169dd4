package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

const publicationSQL = `
SELECT pubupdate OR pubdelete, pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot
FROM pg_publication WHERE pubname = $1`

// publication is what a publication does. The source creates one that does all.
type publication struct{ needsIdentity, complete, viaRoot bool }

// publish sees to it that the publication has the tables. It changes nothing
// unless all of them can be followed.
func (r *reader) publish(ctx context.Context) error {
	rows, err := r.conn.Query(ctx, publicationSQL, r.Publication)
	if err != nil {
		return err
	}
	name := database.QuotePostgres(r.Publication)
	var statements string
	does := publication{true, true, true}
	if len(rows) == 0 {
		statements = "CREATE PUBLICATION " + name + " WITH (publish_via_partition_root = true); "
	} else if does = (publication{rows[0][0] == "t", rows[0][1] == "t", rows[0][2] == "t"}); !does.complete {
		r.log.Warn("the publication leaves out some kinds of change, so its records will not add up to the tables", "publication", r.Publication)
	}
	if r.tables, err = r.describe(ctx, r.conn); err != nil {
		return err
	}
	mistakes := r.missingTables()
	for _, t := range r.tables {
		if t.Published {
			continue
		}
		if err := t.checkPublishable(does, name); err != nil {
			mistakes = append(mistakes, err)
		} else if t.Member == 0 {
			statements += "ALTER PUBLICATION " + name + " ADD TABLE " + t.target() + "; "
		}
	}
	if mistakes != nil {
		return sdk.Permanent(errors.Join(mistakes...))
	}
	if statements != "" {
		if err := r.conn.Run(ctx, statements); err != nil {
			return fmt.Errorf("publish the tables: %w; have their owner run: %s", err, statements)
		}
		r.log.Info("published the tables", "sql", statements)
		if r.tables, err = r.describe(ctx, r.conn); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(r.tables, func(t *table) bool { return !t.Published }); i >= 0 {
		return sdk.Permanent(fmt.Errorf("publication %s gives the changes of %s as those of the table that it is a partition of; "+
			"list only that table, or use another publication", name, r.tables[i].Name))
	}
	return nil
}

// missingTables lets a table go that was followed until it was dropped, so that
// it holds up no other.
func (r *reader) missingTables() (mistakes []error) {
	for _, name := range r.Tables {
		switch {
		case slices.ContainsFunc(r.tables, func(t *table) bool { return t.Name == name }):
		case slices.ContainsFunc(r.at.Tables, func(id tableID) bool { return id.Name == name }):
			r.log.Warn("a table has been dropped or renamed; update the source's tables", "table", name)
		default:
			mistakes = append(mistakes, fmt.Errorf(`there is no table %s; check the database in url, and give the schema or quote capitals, as in 'sales."Orders"'`, name))
		}
	}
	return mistakes
}

func (t *table) checkPublishable(does publication, name string) error {
	switch {
	case t.Kind != "r" && !t.partitioned():
		return fmt.Errorf("%s is not a table, and only tables have changes to follow; poll it with the sql source", t.Name)
	case t.Persistence != "p":
		return fmt.Errorf("table %s is unlogged, so its changes are not in the WAL; run ALTER TABLE %s SET LOGGED, or poll it with the sql source", t.Name, t.quoted())
	case t.partitioned() && !does.viaRoot:
		return fmt.Errorf("table %s is partitioned; list its partitions, or run ALTER PUBLICATION %s SET (publish_via_partition_root = true)", t.Name, name)
	case t.Unidentified != "" && does.needsIdentity:
		return fmt.Errorf("table %s has no replica identity, and the server would refuse your own updates and deletes once it was published; "+
			"give it a primary key, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", t.Unidentified)
	}
	return nil
}

// checkTables fails if a name has come to stand for another table, or a table has
// left the publication. The stream says nothing of either, and the next reader
// puts it right.
func (r *reader) checkTables(ctx context.Context) error {
	tables, err := r.describe(ctx, r.conn)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if !t.Published || !r.at.has(t) {
			return fmt.Errorf("table %s was replaced, or taken out of publication %s, and has to be taken up anew", t.Name, r.Publication)
		}
	}
	if len(tables) < len(r.tables) {
		return errors.New("one of the tables has gone")
	}
	return nil
}
