"""Starting or joining Ray. A Ray started here talks to loopback alone."""

import atexit
import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from address_align.errors import InputError

# Ray reads these on import, and its child processes when they start.
_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Otherwise 127.0.0.1 is rewritten to the routable address.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "ORT_DISABLE_TELEMETRY": "1",
}
# By default, workers give freed memory back after each batch, and the kernel has to clear it again for the next.
_REUSING_MEMORY = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
RETRIES = 3
SYSTEM_CONFIG = {
    # By default, idle workers are ended while actors score, and the next stage would start and warm them again.
    "idle_worker_killing_time_threshold_ms": 600_000,
    "enable_worker_prestart": False,  # Those workers would lack the runtime environment, and never get a task.
    "prestart_worker_first_driver": False,
    "task_oom_retries": RETRIES,  # for Ray Data's tasks
    # Without a dashboard, nobody reads these.
    "enable_metrics_collection": False,
    "enable_timeline": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
}
_started: dict[str, str] = {}
_LONGEST_TEMP_PATH = 18  # Ray's sockets lie below it, and a socket's path has at most 107 bytes.


def confine_to_loopback() -> None:
    """Make a Ray that is about to be started in this process keep to this machine."""
    os.environ.update(_LOCAL_ENVIRONMENT)
    from ray._private import node, ray_constants

    # The caller may have imported Ray before the environment was set.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    # The dashboard process starts even when it is switched off, and queries cloud metadata endpoints.
    # The two monitors, of an autoscaler and of logs that nobody reads, only cost a second each at the start.
    for process in ("api_server", "monitor", "log_monitor"):
        setattr(node.Node, f"start_{process}", lambda *_, **__: None)


def _runtime_env(**wanted: str) -> dict[str, Any] | None:
    """Ray Data's shuffle asks for the first variable. If every task has it, they all share one set of warm workers."""
    wanted = {"POLARS_MAX_THREADS": "1", **wanted}
    # The job may have set one, and Ray refuses a second setting.
    unset = {name: value for name, value in wanted.items() if name not in os.environ}
    return {"env_vars": unset} if unset else None


def ray_folder() -> str:
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH
    folder = tempfile.mkdtemp(prefix="align-", dir=None if short or os.name != "posix" else "/tmp")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    inside = Path(folder, "r")  # Ray opens its folder to all users, and it may spill addresses there.
    inside.mkdir()
    return str(inside)


@contextmanager
def _home_that_can_be_written(spare: str) -> Iterator[None]:
    """Ray keeps a token there. A container often has a read-only home, or none."""
    home = os.environ.get("HOME")
    if not os.access(Path.home(), os.W_OK):
        os.environ["HOME"] = spare
    try:
        yield
    finally:
        os.environ.pop("HOME", None)
        os.environ.update({"HOME": home} if home else {})


def start_local(**resources: Any) -> None:
    confine_to_loopback()
    import ray

    folder = ray_folder()
    atexit.register(ray.shutdown)
    resources["_system_config"] = dict(SYSTEM_CONFIG)
    resources["runtime_env"] = _runtime_env(**_REUSING_MEMORY)
    with _home_that_can_be_written(folder):
        ray.init(
            "local", include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=folder, **_QUIET, **resources
        )
    _started["address"] = ray.get_runtime_context().gcs_address


@contextmanager
def _without_stderr() -> Iterator[None]:
    """As it starts, Ray's C++ core writes to the file descriptor whatever the log level."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A Ray that is interrupted as it starts leaves processes behind. It also takes SIGTERM for itself."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda number, _: caught.append(number)) for number in stops]
    try:
        yield
    finally:
        for number, handler in zip(stops, handlers, strict=True):
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def is_local() -> bool:
    """Whether the Ray that is running was started by `start_local`."""
    return sys.modules["ray"].get_runtime_context().gcs_address == _started.get("address")


def cluster_address(given: str | None) -> str | None:
    """The cluster to join, if there is one. `ray job submit` names it in RAY_ADDRESS."""
    address = given or os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def ensure_ray(address: str | None, workers: int | None) -> None:
    """Use the Ray that is running in this process, or join a cluster, or start one that lasts until exit."""
    if is_running():
        return
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with warnings.catch_warnings(action="ignore"), _without_stderr(), _signals_deferred():
        if cluster := cluster_address(address):
            _join(cluster)
        else:
            start_local(num_cpus=workers)


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        if "://" in address:
            raise ConnectionError("Ray Data does not run over Ray Client")
        if port.isdigit():  # Ray itself would retry for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        import ray

        ray.init(address, runtime_env=_runtime_env(), **_QUIET)
    except (OSError, ValueError, OverflowError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"Cannot join Ray at {address} ({cause}). "
            "Give --ray-address or RAY_ADDRESS the head node's host:port, or leave both out."
        ) from None
