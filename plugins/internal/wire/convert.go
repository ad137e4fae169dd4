package wire

import (
	"maps"
	"slices"
	"strings"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/sdk"
)

// Each converts a list.
func Each[A, B any](list []A, convert func(A) B) (converted []B) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

// Text makes a message fit a protobuf string, which must be UTF-8. One that
// quotes a bad record may not be.
func Text(message string) string { return strings.ToValidUTF8(message, "\uFFFD") }

// EncodeSpec converts a spec.
func EncodeSpec(spec sdk.Spec) *pb.Spec {
	return &pb.Spec{Name: spec.Name, Summary: spec.Summary, Options: Each(spec.Options, encodeOption)}
}

// DecodeSpec converts a spec.
func DecodeSpec(spec *pb.Spec) sdk.Spec {
	return sdk.Spec{Name: spec.GetName(), Summary: spec.GetSummary(), Options: Each(spec.GetOptions(), decodeOption)}
}

func encodeOption(o sdk.Option) *pb.Option {
	return &pb.Option{
		Name: o.Name, Doc: o.Doc, Type: string(o.Type), List: o.List, Required: o.Required,
		Default: o.Default, Choices: o.Choices, Secret: o.Secret, Options: Each(o.Options, encodeOption),
	}
}

func decodeOption(o *pb.Option) sdk.Option {
	return sdk.Option{
		Name: o.Name, Doc: o.Doc, Type: sdk.OptionType(o.Type), List: o.List, Required: o.Required,
		Default: o.Default, Choices: o.Choices, Secret: o.Secret, Options: Each(o.Options, decodeOption),
	}
}

// EncodeSplit converts a split.
func EncodeSplit(s sdk.Split) *pb.Split {
	return &pb.Split{Id: []byte(s.ID), Version: []byte(s.Version), Endless: s.Endless, Size: s.Size}
}

// DecodeSplit converts a split.
func DecodeSplit(s *pb.Split) sdk.Split {
	return sdk.Split{ID: string(s.GetId()), Version: string(s.GetVersion()), Endless: s.GetEndless(), Size: s.GetSize()}
}

// EncodePartition converts a partition.
func EncodePartition(p sdk.Partition) *pb.Partition {
	return &pb.Partition{Topic: p.Topic, Index: p.Index}
}

// DecodePartition converts a partition.
func DecodePartition(p *pb.Partition) sdk.Partition {
	return sdk.Partition{Topic: p.GetTopic(), Index: p.GetIndex()}
}

// EncodePosition converts a position.
func EncodePosition(p sdk.Position) *pb.Position {
	return &pb.Position{TopicId: string(p.TopicID), Offset: int64(p.Offset), Epoch: int32(p.Epoch)}
}

// DecodePosition converts a position.
func DecodePosition(p *pb.Position) sdk.Position {
	return sdk.Position{TopicID: sdk.TopicID(p.GetTopicId()), Offset: sdk.Offset(p.GetOffset()), Epoch: sdk.LeaderEpoch(p.GetEpoch())}
}

// EncodePositions lists positions in order of partition.
func EncodePositions(positions map[sdk.Partition]sdk.Position) []*pb.PartitionPosition {
	return Each(slices.SortedFunc(maps.Keys(positions), sdk.Partition.Compare), func(p sdk.Partition) *pb.PartitionPosition {
		return &pb.PartitionPosition{Partition: EncodePartition(p), Position: EncodePosition(positions[p])}
	})
}

// DecodePositions converts a list of positions.
func DecodePositions(list []*pb.PartitionPosition) map[sdk.Partition]sdk.Position {
	positions := make(map[sdk.Partition]sdk.Position, len(list))
	for _, item := range list {
		positions[DecodePartition(item.Partition)] = DecodePosition(item.Position)
	}
	return positions
}
