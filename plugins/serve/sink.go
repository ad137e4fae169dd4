package serve

import (
	"context"
	"errors"
	"log/slog"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

type sinkService struct {
	pb.UnimplementedPluginServer
	pb.UnimplementedSinkServer
	connector sdk.SinkConnector
	codec     wire.Codec
	// sink is set before any call that needs it.
	sink    sdk.Sink
	writers handles[*writer]
}

type writer struct {
	sdk.Writer
	records []sdk.Record
}

func (s *sinkService) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	kind := &pb.DescribeResponse_Sink{Sink: &pb.SinkTraits{Delivery: string(s.connector.Delivery)}}
	return &pb.DescribeResponse{Spec: wire.EncodeSpec(s.connector.Spec), Kind: kind}, nil
}

func (s *sinkService) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	var err error
	if s.sink, err = s.connector.New(decodeConfig(request)); err != nil {
		return &pb.ConfigureResponse{Errors: wire.EncodeErrors(err)}, nil
	}
	if locator, ok := s.sink.(sdk.Locator); ok {
		return &pb.ConfigureResponse{Location: wire.Text(locator.Location())}, nil
	}
	return &pb.ConfigureResponse{}, nil
}

func (s *sinkService) OpenWriter(ctx context.Context, request *pb.OpenWriterRequest) (*pb.OpenWriterResponse, error) {
	response := &pb.OpenWriterResponse{}
	err := s.writers.open(ctx, request.Id, func(ctx context.Context) (*writer, error) {
		opened, err := s.sink.Open(ctx, sdk.SinkTask{
			ClusterID: request.ClusterId, Group: request.Group, Partitions: wire.Each(request.Partitions, wire.DecodePartition),
			Start: wire.DecodePositions(request.Start), Earliest: wire.DecodePositions(request.Earliest),
			Memory: request.Memory, SpillDir: string(request.SpillDir), Log: slog.Default(),
		})
		if exact, ok := opened.(sdk.ExactlyOnceWriter); ok && err == nil {
			_, rewinds := opened.(sdk.Rewinder)
			response.ExactlyOnce = &pb.ExactlyOnce{Resume: wire.EncodePositions(exact.Resume()), Rewinds: rewinds}
		}
		return &writer{Writer: opened}, err
	})
	response.Error = wire.EncodeError(err)
	return response, nil
}

func (s *sinkService) Write(ctx context.Context, request *pb.WriteRequest) (*pb.WriteResponse, error) {
	defer s.codec.Release(request)
	var result sdk.WriteResult
	err := s.writers.use(ctx, request.Id, func(ctx context.Context, w *writer) (err error) {
		if w.records, err = wire.Unpack(w.records, request.Records); err != nil {
			return err
		}
		result, err = w.Write(ctx, sdk.SinkBatch{
			Partition: wire.DecodePartition(request.Partition), From: wire.DecodePosition(request.Start), To: wire.DecodePosition(request.End),
			Records: w.records, Filtered: request.Filtered, Dead: request.Dead, Gap: request.Gap,
		})
		return err
	})
	return &pb.WriteResponse{Error: wire.EncodeError(err), Rejected: wire.EncodeRejections(result.Rejected), Pending: result.Pending}, nil
}

func (s *sinkService) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.CommitResponse, error) {
	var result sdk.CommitResult
	err := s.writers.use(ctx, request.Id, func(ctx context.Context, w *writer) (err error) {
		result, err = w.Commit(ctx)
		return err
	})
	return &pb.CommitResponse{
		Error:  wire.EncodeError(err),
		Landed: result.Landed, Rescued: result.Rescued, Tombstones: result.Tombstones, Late: result.Late, Files: result.Files,
	}, nil
}

func (s *sinkService) Rewind(ctx context.Context, request *pb.RewindRequest) (*pb.RewindResponse, error) {
	err := s.writers.use(ctx, request.Id, func(ctx context.Context, w *writer) error {
		if rewinder, ok := w.Writer.(sdk.Rewinder); ok {
			return rewinder.Rewind(ctx, wire.DecodePositions(request.To))
		}
		return errors.ErrUnsupported
	})
	return &pb.RewindResponse{Error: wire.EncodeError(err)}, nil
}

func (s *sinkService) CloseWriter(_ context.Context, request *pb.CloseRequest) (*pb.CloseResponse, error) {
	return &pb.CloseResponse{Error: wire.EncodeError(s.writers.close(request.Id))}, nil
}
