import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from operator import itemgetter
from tempfile import TemporaryDirectory

from hosts import isolated
from support import ROOT, cli, parsed


def test_on_ray_killed_actors_and_a_lost_node_cost_no_event(stack, media, tmp_path):
    lines = ["journal = 'journal'", "runners = { replicas = 2, cpus = 1 }"]
    slowed = f"{{ use = 'dawdle', seconds = 0.3, until = '{tmp_path}/hurry' }}"
    lines += [f"stages = ['sample', 'embed', 'match', 'verify', {slowed}, 'track']"]
    lines += ["workers = { embed = { cpus = 1 }, verify = { cpus = 1 } }"]
    lines += [f'sources.{name} = "{media}/match.mp4"' for name in "abcdefghijkl"]
    lines += [f'queries.{name} = "{media}/{name}.png"' for name in ("acme", "globex")]
    (file := tmp_path / "p.toml").write_text("\n".join(lines))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_TMPDIR": stack.enter_context(TemporaryDirectory()),  # sockets need a short path
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_health_check_initial_delay_ms": "0",
        "RAY_health_check_period_ms": "1000",
    }
    command = [
        *stack.enter_context(isolated()).prefix,
        sys.executable,
        ROOT / "tests" / "on_ray.py",
        file,
    ]

    subprocess.run(command, env=environment, check=True, timeout=400)

    status, printed = json.loads((tmp_path / "printed.json").read_text())
    with closing(sqlite3.connect(tmp_path / "journal")) as db:
        kept = [
            json.loads(body) for (body,) in db.execute("SELECT body FROM events ORDER BY number")
        ]
    on_one_machine = parsed(cli("run", file, "--journal", tmp_path / "other").stdout)
    assert (status, kept) == (0, printed)
    assert sorted(printed, key=itemgetter("source")) == on_one_machine and len(printed) == 72
