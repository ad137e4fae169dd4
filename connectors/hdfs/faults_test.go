//go:build integration

package hdfs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

// TestOnAClusterInTrouble runs its cases in order, since the last ones leave the
// cluster broken.
func TestOnAClusterInTrouble(t *testing.T) {
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 3, Settings: map[string]string{"dfs.replication.max": "5"}})
	for _, test := range []struct {
		name string
		run  func(troubled)
	}{
		{"every block is synced", troubled.syncsEveryBlock},
		{"too many replicas are refused", troubled.refusesReplicas},
		{"a full quota is named", troubled.namesQuotas},
		{"safe mode is named", troubled.namesSafeMode},
		{"erasure coding is refused", troubled.refusesErasureCoding},
		{"a frozen server times out or is cancelled", troubled.outlastsFrozenServers},
		{"a store ends with its NameNode", troubled.endsWithItsNameNode},
		{"files avoid a dead DataNode", troubled.avoidsADeadDataNode},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := "/" + rand.Text()
			test.run(troubled{t, cluster, root, options{Path: cluster.URL() + root, BlockSize: new(smallBlock)}})
		})
	}
}

type troubled struct {
	*testing.T
	cluster *hdfscluster.Cluster
	root    string
	options options
}

func (t troubled) hdfs(command string, args ...string) {
	t.Helper()
	must(t.T, t.cluster.Run(t.Context(), command, args...))
}

func (t troubled) syncsEveryBlock() {
	const blocks, replicas = 5, 3
	must(t.T, land(t.Context(), mustOpen(t.T, t.options), "file", make([]byte, blocks*smallBlock-100)))
	eventually(t.T, func() error {
		syncs, err := t.cluster.Syncs(t.Context())
		if err == nil && syncs != blocks*replicas {
			return fmt.Errorf("the DataNodes have synced %d blocks; want %d", syncs, blocks*replicas)
		}
		return err
	})
}

func (t troubled) refusesReplicas() {
	t.options.Replication = new(6)
	wantPermanent(t.T, landAnew(t.T, t.options), "exceeds maximum of 5", "`replication`")
}

func (t troubled) namesQuotas() {
	s := mustOpen(t.T, t.options)
	t.hdfs("dfsadmin", "-setSpaceQuota", "300k", t.root)
	wantRetriable(t.T, land(t.Context(), s, "large", make([]byte, 2*smallBlock)), "quota is full", "DiskSpace quota of "+t.root)
	must(t.T, land(t.Context(), s, "small", []byte("It fits, because the large file was discarded.")))
	t.hdfs("dfsadmin", "-setQuota", "5", t.root)
	wantRetriable(t.T, s.Create(t.Context(), "f/a", nil), "quota is full", "NameSpace quota")
}

func (t troubled) namesSafeMode() {
	s := mustOpen(t.T, t.options)
	t.hdfs("dfsadmin", "-safemode", "enter")
	wantRetriable(t.T, s.Create(t.Context(), "f/a", nil), "safe mode")
	wantRetriable(t.T, landAnew(t.T, t.options), "safe mode")
	t.hdfs("dfsadmin", "-safemode", "leave")
	must(t.T, landAnew(t.T, t.options))
}

func (t troubled) refusesErasureCoding() {
	must(t.T, superuser(t.T, t.options.Path).Mkdir(t.root, 0o777))
	t.hdfs("ec", "-setPolicy", "-path", t.root)
	t.options.BlockSize = nil
	wantPermanent(t.T, landAnew(t.T, t.options), "erasure coding", "hdfs ec -setPolicy -replicate -path "+t.root+"/_logchute`")
	t.hdfs("ec", "-setPolicy", "-replicate", "-path", t.root+"/_logchute")
	t.options.BlockSize = new(smallBlock)
	s := mustOpen(t.T, t.options)
	must(t.T, land(t.Context(), s, "d/file", []byte("rows")))
	must(t.T, s.Mark(t.Context(), []string{"d/_SUCCESS"}))
	if data, err := s.client.ReadFile(t.root + "/d/file"); err != nil || string(data) != "rows" {
		t.Errorf("after the advice, read %q, %v", data, err)
	}
}

func (t troubled) outlastsFrozenServers() {
	defer goleak.VerifyNone(t.T, goleak.IgnoreCurrent())
	for _, signal := range []func(int, syscall.Signal) error{t.cluster.SignalNameNode, t.cluster.SignalDataNode} {
		// The server freezes in the middle of a file.
		stage := func(ctx context.Context, timeout time.Duration, frozen func()) error {
			t.options.Timeout = &timeout
			s := mustOpen(t.T, t.options)
			defer s.close()
			defer func() { must(t.T, signal(0, syscall.SIGCONT)) }()
			_, err := s.Stage(ctx, 1, []string{"file"}, func(_ int, w io.Writer) error {
				_, err := w.Write([]byte("first"))
				must(t.T, errors.Join(err, signal(0, syscall.SIGSTOP)))
				frozen()
				_, err = w.Write(make([]byte, 20*smallBlock))
				return err
			})
			return err
		}
		wantRetriable(t.T, stage(t.Context(), 3*time.Second, func() {}), "timeout")
		ctx, cancel := context.WithCancel(t.Context())
		if err := stage(ctx, time.Hour, func() { time.AfterFunc(100*time.Millisecond, cancel) }); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled Stage = %v", err)
		}
		cancel()
	}
}

func (t troubled) endsWithItsNameNode() {
	s := mustOpen(t.T, t.options)
	must(t.T, s.Create(t.Context(), "f/a", []byte("entry")))
	must(t.T, t.cluster.KillNameNode(0))
	wantRetriable(t.T, s.Create(t.Context(), "f/b", nil), "lost the connection")
	wantRetriable(t.T, landAnew(t.T, t.options), "no NameNode is available", "connection refused")
	must(t.T, t.cluster.StartNameNode(0))
	must(t.T, t.cluster.Await(t.Context(), 3))
	if data, err := mustOpen(t.T, t.options).Read(t.Context(), "f/a"); err != nil || string(data) != "entry" {
		t.Errorf("after the restart, read %q, %v", data, err)
	}
	_, err := s.Read(t.Context(), "f/a")
	wantRetriable(t.T, err, "lost the connection")
}

func (t troubled) avoidsADeadDataNode() {
	s := mustOpen(t.T, t.options)
	must(t.T, t.cluster.KillDataNode(0))
	want := make([]byte, 12*smallBlock+1)
	rand.Read(want)
	// Where a block goes is the NameNode's random choice, so one try may fail.
	eventually(t.T, func() error { return land(t.Context(), s, "file", want) })
	if got, err := s.client.ReadFile(path.Join(t.root, "file")); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes, %v; want the %d that were written", len(got), err, len(want))
	}
	info, err := s.client.Stat(path.Join(t.root, "file"))
	if must(t.T, err); status(info).GetBlockReplication() != 3 {
		t.Errorf("the file asks for %d replicas; want 3", status(info).GetBlockReplication())
	}
	must(t.T, t.cluster.KillDataNode(1))
	wantRetriable(t.T, land(t.Context(), s, "lonely", []byte("rows")), "a DataNode failed")
}

func TestAPairIsReachedWhicheverIsActive(t *testing.T) {
	t.Parallel()
	cluster := hdfscluster.New(t, hdfscluster.Options{HA: true})
	table := mustTable(t, options{Path: cluster.URL() + "/table", ConfDir: cluster.ConfDir(), Timeout: new(3 * time.Second)})
	open := func() error {
		s, err := table.open(t.Context())
		if err == nil {
			defer s.close()
			return land(t.Context(), s, "file", []byte("rows"))
		}
		return err
	}
	const noDataNodes = "too few DataNodes"
	wantRetriable(t, open(), noDataNodes)
	must(t, cluster.StandBy(t.Context(), 0))
	wantRetriable(t, open(), "no NameNode is available", "it is a standby")
	must(t, cluster.Activate(t.Context(), 1))
	must(t, cluster.SignalNameNode(0, syscall.SIGSTOP))
	wantRetriable(t, open(), noDataNodes)
	// The frozen one is not tried first again, or this would never end.
	table.timeout = time.Hour
	wantRetriable(t, open(), noDataNodes)
}

func TestAFileIsWholeThoughDataNodesAreSlowToReportItsBlocks(t *testing.T) {
	t.Parallel()
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 1, Settings: map[string]string{"dfs.blockreport.incremental.intervalMsec": "1000"}})
	s, want := mustOpen(t, options{Path: cluster.URL() + "/table", BlockSize: new(smallBlock)}), make([]byte, 5*smallBlock+1)
	rand.Read(want)
	must(t, land(t.Context(), s, "file", want))
	if got, err := s.client.ReadFile("/table/file"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes, %v; want the %d that were written", len(got), err, len(want))
	}
}
