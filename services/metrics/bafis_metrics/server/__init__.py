"""The gRPC metrics service, as proto/bafis/rpc/v1/metrics.proto describes it."""
