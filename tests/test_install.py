"""The demo, from an installed copy, in a folder that has a `stages.py` of its own."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from examples import demo
from support import ROOT, about, cli, parsed


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A git repository with the project as it is now, and the demo's files in build/demo."""
    copy = tmp_path_factory.mktemp("project")
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"), dirs_exist_ok=True
    )
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-qm.",
        cwd=copy,
    )
    demo.main(copy / "build" / "demo")
    (copy / "build" / "demo" / "stages.py").write_text("raise SystemExit('the wrong stages')")
    return copy


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(project, tmp_path, form):
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    # The libraries are borrowed from this environment. Its editable copy of streamproc is not.
    (packages,) = (tmp_path / "env" / "lib").glob("*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    target = f"git+file://{project}"
    if form == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=project)
        (target,) = tmp_path.glob("*.whl")
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        target,
    )
    folder, queries = project / "build" / "demo", ["-q", "acme=acme.png", "-q", "globex/"]

    origin = run(python, "-c", "import streamproc_stages as s; print(s.__file__)", cwd=folder)
    start = [python.with_name("streamproc")] if form == "wheel" else [python, "-m", "streamproc"]
    events = parsed(
        run(*start, "watch", "match.mp4", *queries, "--workers", "verify=1", cwd=folder)
    )

    assert origin.startswith(str(packages))
    assert [(e["query"], (e["start"], e["end"])) for e in events if "end" in e] == [
        ("acme", about(1, 4)),
        ("globex", about(3, 6.5)),
        ("acme", about(7.5, 8)),
        ("globex", about(9, 11)),
    ]


def test_the_example_pipeline_keeps_only_the_red_logo(project):
    events = parsed(cli("run", project / "examples" / "pipeline.toml").stdout)

    assert [(e["query"], e["start"]) for e in events if "end" in e] == [
        ("acme", 1),
        ("globex", 3),
        ("globex", 9),
    ]
