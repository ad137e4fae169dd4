package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect/spec"
)

//go:embed starter
var starter embed.FS

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a starter pipeline, with sample data",
		Long: `Write a starter pipeline, with sample data, in FOLDER or the working folder.

The files are pipeline.yaml, data/orders.jsonl and, for editors,
pipeline.schema.json. If any of them exists, none is written.`,
		Example: "  logchute init\n  logchute run pipeline.yaml --once",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := cmp.Or(append(args, ".")...)
			files, err := starterFiles(dir)
			if err != nil {
				return err
			}
			if err := createAll(files); err != nil {
				return err
			}
			pipeline := filepath.Join(dir, "pipeline.yaml")
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, with sample orders in %s. To land them as Parquet:\n\n  logchute run %s --once\n",
				pipeline, filepath.Join(dir, "data"), shellWord(pipeline))
			return err
		},
	}
}

// starterFiles returns the starter's content by its paths in dir.
func starterFiles(dir string) (map[string][]byte, error) {
	files := map[string][]byte{filepath.Join(dir, "pipeline.schema.json"): spec.JSONSchema(builtinConnectors())}
	for _, name := range []string{"pipeline.yaml", "data/orders.jsonl"} {
		content, err := starter.ReadFile("starter/" + name)
		if err != nil {
			return nil, err
		}
		files[filepath.Join(dir, name)] = content
	}
	return files, nil
}

// createAll writes new files: all of them, or none.
func createAll(files map[string][]byte) (err error) {
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range slices.Backward(paths) { // The pipeline is the one to name.
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written; name a new folder, as in `logchute init starter`", path)
		}
	}
	for i, path := range paths {
		if err := createFile(path, files[path]); err != nil {
			for _, written := range paths[:i] {
				err = errors.Join(err, os.Remove(written))
			}
			return err
		}
	}
	return nil
}

func createFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
