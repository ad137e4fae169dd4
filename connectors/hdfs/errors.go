package hdfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"

	"github.com/colinmarc/hdfs/v2"

	"github.com/logchute/logchute/plugins/sdk"
)

const useClusterSite = "point HADOOP_CONF_DIR or `conf_dir` at the cluster's configuration"

// exception returns the simple name of the Java exception in err, if there is
// one, and its message without the stack.
func exception(err error) (class, message string) {
	var remote hdfs.Error
	if !errors.As(err, &remote) {
		return "", ""
	}
	class = remote.Exception()
	message, _, _ = strings.Cut(remote.Message(), "\n\tat ")
	return class[strings.LastIndexAny(class, ".$")+1:], strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
}

// explain adds the cause and the next step to an error of the client, and marks
// it permanent if waiting cannot help.
func explain(err error, user string) error {
	class, message := exception(err)
	switch {
	case sdk.IsPermanent(err):
		return err
	case errors.Is(err, fs.ErrPermission) || class == "AccessControlException":
		return sdk.Permanent(fmt.Errorf("HDFS refuses the user %s: %w; give that user the table's folder with `hdfs dfs -chown`, or set `user` or `kerberos`", user, err))
	case class == "FileNotFoundException":
		return fmt.Errorf("%s: %w", message, fs.ErrNotExist)
	case strings.Contains(class, "Quota"):
		return fmt.Errorf("an HDFS quota is full: %s; landing goes on once there is room or `hdfs dfsadmin` raises the quota", message)
	case class == "SafeModeException" || strings.Contains(message, "is in safe mode"):
		return errors.New("the NameNode is in safe mode; landing goes on once it leaves it")
	case class == "ParentNotDirectoryException" || class == "InvalidPathException" || class == "PathComponentTooLongException":
		return sdk.Permanent(fmt.Errorf("%s: %s; check each folder on the way, or choose another `path`", class, message))
	case strings.Contains(message, "dfs.namenode.fs-limits.min-block-size"), strings.Contains(message, "less than the cell size"):
		return sdk.Permanent(fmt.Errorf("%s; raise `block_size`", message))
	case strings.Contains(message, "Requested replication factor"):
		return sdk.Permanent(fmt.Errorf("%s; change `replication`", message))
	case strings.Contains(message, "could only be written to"):
		return fmt.Errorf("too few DataNodes are up and have room: %s; landing goes on once more do", message)
	case class != "":
		return fmt.Errorf("%w: %s", err, message)
	case hdfs.IsErrWritePipelineFailed(err):
		return fmt.Errorf("a DataNode failed: %w; the file will be written again", err)
	case strings.Contains(err.Error(), "no available namenodes"), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), isNetwork(err):
		return fmt.Errorf("lost the connection to HDFS: %w; landing goes on once it answers", err)
	}
	return err
}

func isNetwork(err error) bool {
	_, ok := errors.AsType[*net.OpError](err)
	return ok
}

// explainGreeting says why a NameNode took no connection. The client reports
// that only as text, and some of it not at all.
func explainGreeting(err error, greeting string) error {
	text := strings.TrimPrefix(err.Error(), "no available namenodes: ")
	switch {
	case strings.Contains(greeting, "SIMPLE authentication is not enabled"):
		return sdk.Permanent(errors.New("it requires Kerberos; " + useClusterSite + ", and set `kerberos`"))
	case strings.Contains(greeting, "AuthorizationException"):
		return sdk.Permanent(errors.New("it does not let this user in; add the user to security.client.protocol.acl in its hadoop-policy.xml"))
	case strings.Contains(text, "unexpected SASL state: SUCCESS"), strings.Contains(text, "kerberos authentication not supported"):
		return sdk.Permanent(errors.New("it does not use Kerberos, though the Hadoop configuration says so; " + useClusterSite))
	case strings.Contains(text, "KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return sdk.Permanent(fmt.Errorf("the KDC does not know its principal: %s; correct dfs.namenode.kerberos.principal, or name the host as the principal does", text))
	case strings.Contains(text, "StandbyException"):
		return errors.New("it is a standby")
	case strings.Contains(text, "no such host"):
		return fmt.Errorf("%s (if that is a nameservice, %s)", text, useClusterSite)
	}
	return errors.New(text)
}
