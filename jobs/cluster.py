"""A run on a Ray cluster, after a check that every worker node so far has this code and sees the input.

    python jobs/cluster.py --input s3://bucket/orders --output s3://bucket/aligned/2026-01-31 --config conf/cluster.toml
    python jobs/cluster.py --rehearse 2 --input data/samples/addresses.parquet

Run it on a node of the cluster, or hand it to `ray job submit`. Other flags go to `align run`.
"""

import argparse
import sys
from contextlib import ExitStack

from rehearsal import loopback_cluster

from address_align import AlignError, cli
from address_align.engine.runtime import cluster_address, ensure_ray
from address_align.fingerprints import code_fingerprint
from address_align.location import Location, glob_base


def check_nodes(file: Location) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from address_align.engine.ray_settings import count_of, wait_for_worker

    @ray.remote(num_cpus=0)
    def look() -> tuple[str, bool]:
        return code_fingerprint(), file.exists()

    wait_for_worker()
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    for node in nodes:
        there = look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
        try:
            code, sees_input = ray.get(there.remote())
        except ray.exceptions.RayError:
            code, sees_input = "", False
        if code != code_fingerprint():
            raise AlignError(f"{node['NodeManagerHostname']} lacks this version of address-align. Install it there.")
        if not sees_input:
            raise AlignError(f"{node['NodeManagerHostname']} cannot see {file}. Use S3, or mount it on every node.")
    print(f"{len(nodes)} nodes with {count_of('CPU')} cores are ready.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--input", required=True)
    parser.add_argument("--ray-address", help="default: RAY_ADDRESS, or else the cluster of this node")
    parser.add_argument("--rehearse", type=int, metavar="NODES", help="start that many nodes on this machine instead")
    options, flags = parser.parse_known_args()
    data = glob_base(Location.of(options.input))
    with ExitStack() as stack:
        address = cluster_address(options.ray_address) or "auto"
        if options.rehearse:
            address = stack.enter_context(loopback_cluster(options.rehearse)).address
        ensure_ray(address, None)
        check_nodes(data)
        cli.main(["run", "--input", options.input, "--ray-address", address, *flags])


if __name__ == "__main__":
    try:
        main()
    except AlignError as error:
        sys.exit(f"Error: {error}")
