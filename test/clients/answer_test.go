//go:build integration

package clients

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answer is a response as values by path, such as Topics[@a].Partitions[0].ErrorCode.
type answer map[string]string

func (a answer) at(path string) string { return cmp.Or(a[path], "absent") }

func (a answer) String() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(a)) {
		fmt.Fprintf(&text, "%s=%s\n", path, a[path])
	}
	return text.String()
}

// unlike matches the fields, as Type.Field, that no two brokers share: prose, addresses,
// clocks and disks. A new topic's configs are compared where a script names them.
var unlike = regexp.MustCompile(`\.(Version|UnknownTags|ErrorMessage|Documentation|Host|Port|ClusterID|Dir|TotalBytes|UsableBytes|` +
	`LastTimestamp|StartTimestamp|CoordinatorEpoch)$|^CreateTopicsResponseTopic\.Configs$`)

// leftOver matches the fields that, beside an error, show only how far Kafka got.
var leftOver = regexp.MustCompile(`^(ProduceResponseTopicPartition\.LogStartOffset|DescribeTransactionsResponseTransactionState\.ProducerID)$`)

// names translates between a script and one broker. A script's @ is a prefix that no
// other run uses, and $TopicID1 is the first topic id that this broker gave.
type names struct {
	prefix  string
	aliases map[string]string // by kind and value
	values  map[string]string // by alias
	counts  map[string]int    // by kind
}

func newNames(prefix string) *names {
	return &names{prefix: prefix, aliases: map[string]string{}, values: map[string]string{}, counts: map[string]int{}}
}

var alias = regexp.MustCompile(`\$\w+`)

func (n *names) expand(text string) string {
	return alias.ReplaceAllStringFunc(strings.ReplaceAll(text, "@", n.prefix), func(a string) string { return cmp.Or(n.values[a], a) })
}

func (n *names) alias(kind, value string) string {
	if n.aliases[kind+value] == "" {
		n.counts[kind]++
		a := fmt.Sprint("$", kind, n.counts[kind])
		n.aliases[kind+value], n.values[a] = a, value
	}
	return n.aliases[kind+value]
}

func (n *names) flatten(resp kmsg.Response) answer {
	if resp == nil {
		return answer{"Response": "closed"}
	}
	a := answer{}
	n.walk(a, "Response", "", reflect.ValueOf(resp))
	return a
}

func (n *names) walk(a answer, path, field string, v reflect.Value) {
	if field == "RecordBatches" && v.Type() == reflect.TypeFor[[]byte]() {
		v = reflect.ValueOf(batchesOf(v.Bytes()))
	}
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Struct:
		a[path] = "present"
		code := v.FieldByName("ErrorCode")
		failed := code.IsValid() && !code.IsZero()
		for f, value := range v.Fields() {
			if name := v.Type().Name() + "." + f.Name; !unlike.MatchString(name) && (!failed || !leftOver.MatchString(name)) {
				n.walk(a, strings.TrimPrefix(path+"."+f.Name, "Response."), f.Name, value)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			id := n.identify(v.Index(i))
			switch v.Index(i).Interface().(type) {
			case kmsg.ListGroupsResponseGroup, kmsg.ListTransactionsResponseTransactionState:
				if !strings.HasPrefix(id, "@") {
					continue // Kafka lists what other tests have made too.
				}
			}
			for a[path+"["+id+"]"] != "" {
				id += "'"
			}
			n.walk(a, path+"["+id+"]", field, v.Index(i))
		}
	default:
		a[path] = n.show(field, v)
	}
}

// identify names an element of a list, whose order the protocol leaves open.
func (n *names) identify(element reflect.Value) string {
	for _, field := range []string{"Topic", "Partition", "Group", "Key", "ResourceName", "Name", "TransactionalID", "MemberID", "FirstOffset", "ProducerID"} {
		if id := reflect.Indirect(element.FieldByName(field)); id.IsValid() {
			return strings.Trim(n.show(field, id), `"`)
		}
	}
	return ""
}

func (n *names) show(field string, v reflect.Value) string {
	switch {
	case !v.IsValid():
		return "null"
	case field == "ErrorCode" && v.Int() == 0:
		return "NONE"
	case field == "ErrorCode":
		return kerr.TypedErrorForCode(int16(v.Int())).Message
	case field == "TopicID" && !v.IsZero():
		return n.alias(field, fmt.Sprintf("id-%x", v.Interface()))
	case field == "ProducerID" && v.Int() >= 0:
		return n.alias(field, fmt.Sprint(v))
	case (field == "MemberID" || field == "LeaderID") && v.Kind() == reflect.String && !v.IsZero():
		return n.alias("MemberID", v.String())
	case v.Kind() == reflect.String || v.Type() == reflect.TypeFor[[]byte]():
		return strings.ReplaceAll(fmt.Sprintf("%q", v.Interface()), n.prefix, "@")
	case v.Kind() == reflect.Array:
		return "none"
	}
	return strings.ReplaceAll(fmt.Sprint(v), n.prefix, "@")
}

// batchesOf decodes the whole batches of a fetch, without what depends on a clock or an id.
func batchesOf(data []byte) (batches []kmsg.RecordBatch) {
	const lengthEnd, control = 12, 0x20
	for {
		var b kmsg.RecordBatch
		if b.ReadFrom(data) != nil {
			return batches
		}
		data = data[lengthEnd+b.Length:]
		if b.CRC = 0; b.Attributes&control != 0 {
			b.FirstTimestamp, b.MaxTimestamp = 0, 0
		}
		batches = append(batches, b)
	}
}
