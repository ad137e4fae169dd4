package serve

import (
	"context"
	"io"
	"log/slog"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

type sourceService struct {
	pb.UnimplementedPluginServer
	pb.UnimplementedSourceServer
	connector sdk.SourceConnector
	// source is set before any call that needs it.
	source  sdk.Source
	readers handles[*reader]
}

type reader struct {
	sdk.Reader
	// packed can be used again, since a reply is sent before the next Read comes.
	packed pb.Records
}

func (s *sourceService) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	kind := &pb.DescribeResponse_Source{Source: &pb.SourceTraits{Local: s.connector.Local, Delivery: string(s.connector.Delivery)}}
	return &pb.DescribeResponse{Spec: wire.EncodeSpec(s.connector.Spec), Kind: kind}, nil
}

func (s *sourceService) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	var err error
	s.source, err = s.connector.New(decodeConfig(request))
	return &pb.ConfigureResponse{Errors: wire.EncodeErrors(err)}, nil
}

func (s *sourceService) Splits(ctx context.Context, _ *pb.SplitsRequest) (*pb.SplitsResponse, error) {
	splits, err := s.source.Splits(ctx)
	return &pb.SplitsResponse{Error: wire.EncodeError(err), Splits: wire.Each(splits, wire.EncodeSplit)}, nil
}

func (s *sourceService) OpenReader(ctx context.Context, request *pb.OpenReaderRequest) (*pb.OpenReaderResponse, error) {
	err := s.readers.open(ctx, request.Id, func(ctx context.Context) (*reader, error) {
		opened, err := s.source.Open(ctx, sdk.SourceTask{
			Split: wire.DecodeSplit(request.Split), Position: request.Position, Once: request.Once,
			MaxRecordBytes: int(request.MaxRecordBytes), Log: slog.Default(),
		})
		return &reader{Reader: opened}, err
	})
	return &pb.OpenReaderResponse{Error: wire.EncodeError(err)}, nil
}

func (s *sourceService) Read(ctx context.Context, request *pb.ReadRequest) (response *pb.ReadResponse, _ error) {
	err := s.readers.use(ctx, request.Id, func(ctx context.Context, r *reader) error {
		batch, err := r.Read(ctx)
		if err != nil {
			return err
		}
		wire.Pack(&r.packed, batch.Records)
		r.packed.Offsets = r.packed.Offsets[:0]
		response = &pb.ReadResponse{
			Records: &r.packed, Rejected: wire.EncodeRejections(batch.Rejected), Position: batch.Position, Progress: batch.Progress,
		}
		return nil
	})
	switch {
	case err == io.EOF: //nolint:errorlint // One that is wrapped is a failure, as in the runtime.
		return &pb.ReadResponse{End: true}, nil
	case err != nil:
		return &pb.ReadResponse{Error: wire.EncodeError(err)}, nil
	}
	return response, nil
}

func (s *sourceService) Ack(ctx context.Context, request *pb.AckRequest) (*pb.AckResponse, error) {
	// An Ack may follow a Read that was cancelled, so it has the call's own context.
	err := s.readers.use(ctx, request.Id, func(_ context.Context, r *reader) error { return r.Ack(ctx, request.Position) })
	return &pb.AckResponse{Error: wire.EncodeError(err)}, nil
}

func (s *sourceService) CloseReader(_ context.Context, request *pb.CloseRequest) (*pb.CloseResponse, error) {
	return &pb.CloseResponse{Error: wire.EncodeError(s.readers.close(request.Id))}, nil
}
