package file

import (
	"path"
	"regexp"
	"strings"
)

// unzipped returns the name that a file had before it was compressed.
func unzipped(name string) string {
	switch extension := path.Ext(name); strings.ToLower(extension) {
	case ".gz", ".gzip", ".zst", ".zstd":
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// rotationSuffix is what rotation adds after an extension: app.log.1,
// app.log-20260131, app.log.2026-01-31_09. A name with no extension takes only a
// dot or a date, so that part-1 is no rotation of part.
var rotationSuffix = regexp.MustCompile(`^(.+\.[A-Za-z]\w*?)[._-]\d[\d._:T-]*$|^([^.]+?)(?:\.\d|-\d{4})[\d._:T-]*$`)

// unrotated returns the name that a file would have had before it was rotated
// and compressed, to judge by its own.
func unrotated(name string) string {
	name = unzipped(name)
	if name == "" || name[len(name)-1] < '0' || name[len(name)-1] > '9' {
		return name
	}
	folder, base := path.Split(name)
	if parts := rotationSuffix.FindStringSubmatch(base); parts != nil {
		return folder + parts[1] + parts[2]
	}
	return name
}

var digitRun = regexp.MustCompile(`\d+`)

// likeness is the same for names that differ only in their numbers, as those do
// that one scheme of rotation makes: app-2026-01-31.log, app-2026-02-01.log.gz.
func likeness(name string) string {
	folder, base := path.Split(unzipped(name))
	return folder + digitRun.ReplaceAllString(base, "0")
}

// extensionOf returns the extension that tells a file's format.
func extensionOf(name string) string { return strings.ToLower(path.Ext(unrotated(name))) }
