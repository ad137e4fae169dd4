package kafka

// ApiVersions, versions 0 to 4.
//
// Lists the table of APIs, and from version 3 the one feature, transaction.version.
// A later version gets UNSUPPORTED_VERSION in the form of version 0, and only the
// versions to retry with. Given the whole table, franz-go would not ask again, and
// so would never learn of the feature.

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) apiVersions(context.Context, client, *kmsg.ApiVersionsRequest) kmsg.Response {
	return s.advertise()
}

func (s *Server) unsupportedAPIVersions() kmsg.Response {
	resp := s.advertise()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return kmsg.Key(k.ApiKey) != kmsg.ApiVersions })
	return resp
}

func (s *Server) advertise() *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: transactionFeature, MinVersion: transactionVersion, MaxVersion: transactionVersion}}
	resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: transactionFeature, MinVersionLevel: transactionVersion, MaxVersionLevel: transactionVersion}}
	resp.FinalizedFeaturesEpoch = 0
	for _, key := range slices.Sorted(maps.Keys(s.apis)) {
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{
			ApiKey: key.Int16(), MinVersion: s.apis[key].minVersion, MaxVersion: s.apis[key].maxVersion,
		})
	}
	return resp
}
