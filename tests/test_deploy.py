"""The files in deploy/, as far as they can be checked without a container engine."""

import json
import re
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import trustme
import yaml

from examples.servers import Program
from hosts import isolated
from live import need, until
from streamproc import Pipeline
from streamproc.cli.main import parse
from support import ACME, COMMAND, ROOT

DEPLOY = ROOT / "deploy"


@pytest.mark.parametrize(
    "file", sorted((DEPLOY / "pipelines").iterdir()), ids=lambda path: path.name
)
def test_each_example_pipeline_is_accepted(file, tmp_path, monkeypatch):
    (tmp_path / "logos" / "globex").mkdir(parents=True)
    for name in ("acme.png", "globex/a.png"):
        ACME.save(tmp_path / "logos" / name)
    for name in re.findall(r"\$\{(\w+)\}", file.read_text()):
        monkeypatch.setenv(name, "https://alerts.example/")

    setup = Pipeline.from_file(shutil.copy(file, tmp_path)).prepare().setup

    assert setup.inputs and setup.sinks and setup.journal


def test_compose_accepts_its_file_whose_parts_exist():
    need("docker-compose")
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]

    service = json.loads(subprocess.check_output(command))["services"]["streamproc"]

    dockerfile = (ROOT / service["build"]["dockerfile"]).read_text()
    assert f"AS {service['build']['target']}\n" in dockerfile
    assert all(
        (ROOT / name).exists()
        for line in re.findall("COPY (.+) ", dockerfile)
        for name in line.split()
    )
    assert Path(service["volumes"][0]["source"]).is_file()
    assert str(parse(service["command"]).pipeline) == service["volumes"][0]["target"]


@pytest.mark.parametrize("unit", sorted((DEPLOY / "systemd").iterdir()), ids=lambda path: path.name)
def test_systemd_accepts_each_unit_and_we_accept_its_command(unit, tmp_path):
    need("systemd-analyze")
    text = unit.read_text().replace("/opt/streamproc/bin/streamproc", COMMAND)
    (copy := tmp_path / unit.name).write_text(text)

    result = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", copy], capture_output=True, text=True
    )

    assert result.returncode == 0 and "streamproc" not in result.stderr
    assert parse(shlex.split(re.search("ExecStart=(.*)", text.replace("\\\n", ""))[1])[1:]).command


def test_the_ray_cluster_file_fits_rays_schema():
    (folder,) = find_spec("ray").submodule_search_locations
    schema = json.loads(Path(folder, "autoscaler", "ray-schema.json").read_text())
    cluster = yaml.safe_load((DEPLOY / "ray-cluster.yaml").read_text())
    # For machines of your own, `ray up` turns this key into a node type before it checks the rest.
    assert cluster.pop("min_workers") == len(cluster["provider"]["worker_ips"])

    jsonschema.validate(cluster, schema)


def test_a_real_kubernetes_api_server_accepts_the_manifests(stack, tmp_path):
    need("etcd", "kube-apiserver", "kubectl")
    inside, manifests = (
        stack.enter_context(isolated()).prefix,
        DEPLOY / "kubernetes" / "streamproc.yaml",
    )
    trustme.CA().private_key_pem.write_to_path(key := tmp_path / "key")
    (tmp_path / "tokens").write_text("token,admin,1,system:masters")
    stack.enter_context(Program([*inside, "etcd", "--data-dir", tmp_path / "etcd"]))
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "cert-dir": tmp_path,
        "token-auth-file": tmp_path / "tokens",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-account-issuer": "test",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    stack.enter_context(
        Program([*inside, "kube-apiserver", *(f"--{k}={v}" for k, v in flags.items())])
    )
    kubectl = [
        *inside,
        "kubectl",
        "-s",
        "https://127.0.0.1:6443",
        "--token",
        "token",
        "--cache-dir",
        tmp_path,
    ]
    kubectl += ["--certificate-authority", tmp_path / "apiserver.crt"]
    until(
        lambda: (
            not subprocess.run(
                [*kubectl, "get", "namespace", "default"], capture_output=True
            ).returncode
        )
    )

    said = subprocess.check_output(
        [*kubectl, "apply", "--dry-run=server", "-f", manifests], text=True
    )

    assert said.count("created") == 5
    pods = [
        m["spec"]["template"]["spec"]
        for m in yaml.safe_load_all(manifests.read_text())
        if m["kind"] != "Service"
    ]
    assert all(parse(pod["containers"][0]["args"]).key for pod in pods)
