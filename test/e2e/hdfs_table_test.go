//go:build integration

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

// sharedHDFS returns a new table in the cluster that tests share.
func sharedHDFS(t *testing.T) destination {
	root, web := os.Getenv("HDFS_URL"), os.Getenv("WEBHDFS_URL")
	if root == "" || web == "" {
		t.Fatal("HDFS_URL and WEBHDFS_URL are not set; run the tests under `test/services/with hdfs --`")
	}
	return hdfsTable(root, func() string { return web }, "/e2e-"+rand.Text())
}

// privateHDFS returns a new table in a test's own cluster.
func privateHDFS(cluster *hdfscluster.Cluster) destination {
	d := hdfsTable(cluster.URL(), cluster.WebURL, "/e2e-"+rand.Text())
	d.env = []string{"HADOOP_CONF_DIR=" + cluster.ConfDir()}
	return d
}

func hdfsTable(root string, web func() string, folder string) destination {
	return destination{
		kind: "hdfs", path: root + folder, window: 600 * time.Millisecond,
		table: webHDFS{server: web, root: folder, seen: map[string][]byte{}},
	}
}

// throughProxy puts a proxy between the sink and its NameNode.
func throughProxy(t *testing.T, d destination) (destination, *proxy) {
	u, err := url.Parse(d.path)
	check(t, err)
	between := newProxy(t, u.Host)
	d.path = strings.Replace(d.path, u.Host, between.address, 1)
	return d, between
}

// webHDFS reads a table with Hadoop's own client, which its HTTP servers use.
type webHDFS struct {
	server func() string
	root   string
	// seen spares the cluster a second read of a file, whose name is never reused.
	seen map[string][]byte
}

func (w webHDFS) get(operation, name string) ([]byte, error) {
	target := url.URL{Path: path.Join("/webhdfs/v1", w.root, name), RawQuery: "op=" + operation + "&user.name=" + hdfscluster.Superuser}
	response, err := http.Get(w.server() + target.String())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return nil, fmt.Errorf("%s %s: %s: %s", operation, name, response.Status, body)
}

func (w webHDFS) list() ([]string, error) { return w.listUnder("") }

func (w webHDFS) staged() ([]string, error) { return w.listUnder("_logchute/staged") }

func (w webHDFS) listUnder(folder string) (paths []string, err error) {
	body, err := w.get("LISTSTATUS", folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var listing struct {
		FileStatuses struct {
			FileStatus []struct{ PathSuffix, Type string }
		}
	}
	if err := json.Unmarshal(body, &listing); err != nil {
		return nil, err
	}
	for _, entry := range listing.FileStatuses.FileStatus {
		below := []string{path.Join(folder, entry.PathSuffix)}
		if entry.Type == "DIRECTORY" {
			if below, err = w.listUnder(below[0]); err != nil {
				return nil, err
			}
		}
		paths = append(paths, below...)
	}
	return paths, nil
}

func (w webHDFS) read(name string) ([]byte, error) {
	if data, ok := w.seen[name]; ok {
		return data, nil
	}
	data, err := w.get("OPEN", name)
	if err == nil {
		w.seen[name] = data
	}
	return data, err
}
