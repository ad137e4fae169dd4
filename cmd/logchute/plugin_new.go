package main

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
)

// A scaffold has the files of the folders common, KIND, LANG and LANG-KIND.
//
//go:embed all:plugin_templates
var pluginTemplates embed.FS

const modulePath = "github.com/logchute/logchute"

var (
	pluginName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	goDirective = regexp.MustCompile(`(?m)^go (\S+)`)
)

// scaffold is what the templates are filled in from.
type scaffold struct {
	Name, Kind, Lang string
	// SDK is the clone's path, and GoVersion what its go.mod asks for.
	SDK, GoVersion string
	// Logchute is how to run this program.
	Logchute string
}

func pluginNew() *cobra.Command {
	var s scaffold
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a working plugin, with its tests and a pipeline, in the new folder NAME",
		Long: `Write a working plugin, with its tests and a pipeline, in the new folder NAME.

There, make builds it as plugins/logchute-NAME, and make test checks it.`,
		Example: "  logchute plugin new audit --kind sink --sdk ~/src/logchute\n  logchute plugin new tickets --kind source --lang python --sdk ~/src/logchute",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Name = args[0]
			if err := cmp.Or(s.check(), s.findSDK()); err != nil {
				return err
			}
			if err := s.write(); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote the %s %s. To build, test and run it:\n\n  cd %[2]s\n  make\n  make test\n  %s run pipeline.yaml --once\n",
				s.Kind, s.Name, s.Logchute)
			return err
		},
	}
	cmd.Flags().StringVar(&s.Kind, "kind", "", "source or sink")
	cmd.Flags().StringVar(&s.Lang, "lang", "go", "go or python")
	cmd.Flags().StringVar(&s.SDK, "sdk", "", "the `folder` of a clone of Logchute (default the one that holds this program or the working folder)")
	return cmd
}

func (s *scaffold) check() error {
	switch {
	case !pluginName.MatchString(s.Name):
		return usagef("%q cannot be a connector's type; use up to 64 letters, digits, _ and -", s.Name)
	case isBuiltIn(s.Name):
		return usagef("%s is the type of a built-in connector; choose another name", s.Name)
	case s.Kind == "":
		return usagef("--kind is missing; write source or sink")
	case s.Kind != "source" && s.Kind != "sink":
		return usagef("--kind is %q; write source or sink", s.Kind)
	case s.Lang != "go" && s.Lang != "python":
		return usagef("--lang is %q; write go or python", s.Lang)
	}
	return nil
}

func (s *scaffold) findSDK() error {
	program, _ := os.Executable() // Without it, there is one place fewer to look.
	if s.Logchute = "logchute"; program != "" {
		if found, err := exec.LookPath("logchute"); err != nil || !sameFile(found, program) {
			s.Logchute = program
		}
	}
	given := s.SDK
	for _, start := range []string{given, program, "."} {
		if start == "" || given != "" && start != given {
			continue
		}
		dir, err := filepath.Abs(start)
		for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			module, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // Most folders have none.
			if version := goDirective.FindSubmatch(module); version != nil && bytes.HasPrefix(module, []byte("module "+modulePath+"\n")) {
				s.SDK, s.GoVersion = dir, string(version[1])
				return nil
			}
		}
	}
	if given != "" {
		return usagef("--sdk is %s, which is not a clone of Logchute; name the folder that has its go.mod", given)
	}
	return usagef("--sdk is missing; a plugin is built against a clone of Logchute, so name that folder")
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (s *scaffold) write() error {
	files, err := s.render()
	if err != nil {
		return err
	}
	if err := os.Mkdir(s.Name, 0o777); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; move it away, or choose another name", s.Name)
	} else if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(s.Name, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666)); err != nil {
			return errors.Join(err, os.RemoveAll(s.Name))
		}
	}
	return nil
}

func (s *scaffold) render() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if s.Lang == "go" {
		// With the clone's sums, the plugin's first build checks what it downloads
		// against them, and needs no network if the clone has been built.
		if files["go.sum"], err = os.ReadFile(filepath.Join(s.SDK, "go.sum")); err != nil {
			return nil, err
		}
	}
	for _, folder := range []string{"common", s.Kind, s.Lang, s.Lang + "-" + s.Kind} {
		root := "plugin_templates/" + folder + "/"
		err = errors.Join(err, fs.WalkDir(pluginTemplates, root[:len(root)-1], func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			var content bytes.Buffer
			err = template.Must(template.ParseFS(pluginTemplates, path)).Execute(&content, s)
			files[strings.TrimSuffix(strings.TrimPrefix(path, root), ".tmpl")] = content.Bytes()
			return err
		}))
	}
	return files, err
}
