"""Several Ray nodes of one core each on this machine, to rehearse a cluster with."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from address_align.engine.runtime import SYSTEM_CONFIG, confine_to_loopback, is_running, ray_folder


@contextmanager
def loopback_cluster(nodes: int, head_cpus: int = 1) -> Iterator[Any]:
    confine_to_loopback()
    from ray.cluster_utils import Cluster

    # The cluster writes its address under RAY_TMPDIR/ray, which may not exist or may hold a real cluster's.
    os.environ["RAY_TMPDIR"] = folder = ray_folder()
    Path(folder, "ray").mkdir()
    node: dict[str, Any] = {"num_cpus": 1, "node_ip_address": "127.0.0.1"}
    head = {"num_cpus": head_cpus, "include_dashboard": False, "temp_dir": folder, "_system_config": SYSTEM_CONFIG}
    cluster = Cluster(True, head_node_args=node | head)
    try:
        for _ in range(nodes - 1):
            cluster.add_node(**node)
        yield cluster
    finally:
        if is_running():
            sys.modules["ray"].shutdown()
        cluster.shutdown()
