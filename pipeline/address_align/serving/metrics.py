"""What /metrics reports. No label holds anything that a client wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("align_requests", "Scoring requests, by status.", ["status"], registry=registry)
        self.seconds = Histogram(
            "align_request_seconds", "Time to answer a request that was scored.", registry=registry
        )
        self.batch_pairs = Histogram(
            "align_batch_pairs", "Pairs in a batch.", buckets=[1, 2, 4, 8, 16, 32, 64], registry=registry
        )
        self.cache_hits = Counter("align_cache_hits", "Pairs answered from the cache.", registry=registry)
        self.queued = Gauge("align_queued_pairs", "Pairs that wait for a worker.", registry=registry)
