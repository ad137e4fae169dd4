package hdfscluster

import (
	"context"
	"encoding/json"
	"net/http"
)

// Syncs returns how many times, in all, the DataNodes have forced a block to disk.
func (c *Cluster) Syncs(ctx context.Context) (total int, err error) {
	var info struct{ LiveNodes string }
	if err := readBean(ctx, c.WebURL(), "NameNode,name=NameNodeInfo", &info); err != nil {
		return 0, err
	}
	var nodes map[string]struct{ InfoAddr string }
	if err := json.Unmarshal([]byte(info.LiveNodes), &nodes); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		var activity struct{ FsyncCount int }
		if err := readBean(ctx, "http://"+node.InfoAddr, "DataNode,name=DataNodeActivity*", &activity); err != nil {
			return 0, err
		}
		total += activity.FsyncCount
	}
	return total, nil
}

// readBean decodes one of a server's JMX beans into v.
func readBean(ctx context.Context, server, bean string, v any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/jmx?qry=Hadoop:service="+bean, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(&struct{ Beans []any }{[]any{v}})
}
