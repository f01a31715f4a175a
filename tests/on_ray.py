"""Run by test_ray.py, inside a namespace that has only loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import ray
from ray.cluster_utils import Cluster

from live import running, until


def process_of(title):
    """One of this cluster's actors."""
    ours = psutil.Process().children(recursive=True)
    return next(
        p
        for p in ours
        if p.is_running()
        and p.status() != "zombie"
        and p.cmdline()[:1]
        and p.cmdline()[0].startswith(f"ray::{title}")
    )


def main(file):
    # Ray's head would otherwise look for cloud metadata.
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert Path.home().joinpath("ray_bootstrap_config.yaml").exists()
    subprocess.run(
        [Path(sys.executable).with_name("ray"), "get-auth-token", "--generate"],
        check=True,
        capture_output=True,
    )
    small = {"object_store_memory": 100 << 20}
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small}
    )
    try:
        doomed = cluster.add_node(num_cpus=4, **small)
        with running("run", file, "--ray", cluster.address) as run:

            def make_headway():
                count = len(run.log.events)
                until(lambda: len(run.log.events) > count + 1 or run.poll() is not None, 120)
                assert run.poll() is None and not run.log.error

            make_headway()
            os.kill(process_of("RunnerActor").pid, signal.SIGKILL)
            os.kill(process_of("WorkerActor").pid, signal.SIGKILL)
            until(lambda: run.has_said("has died"))
            make_headway()
            cluster.remove_node(doomed, allow_graceful=False)
            assert run.poll() is None
            cluster.add_node(num_cpus=4, **small)
            Path(file).with_name("hurry").touch()
            status = run.wait(240)
            Path(file).with_name("printed.json").write_text(json.dumps([status, run.log.join()]))
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
