"""The gRPC metrics service, as proto/bafis/rpc/v1/metrics.proto describes it."""

from bafis_metrics.server.service import metrics_service

__all__ = ["metrics_service"]
