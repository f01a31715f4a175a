"""The examples in the README and in docs/, on the demo's files."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from examples import demo
from streamproc import Pipeline
from streamproc.cli.main import parse
from support import COMMAND, ROOT

PAGES = [ROOT / "README.md", ROOT / "deploy" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEVER_END = ("run", "serve", "worker", "record")
LABELS = "source,query,start,end\nmatch.mp4,acme,1,4\nmatch.mp4,acme,7.5,8\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    demo.main(folder := tmp_path_factory.mktemp("demo"))
    (folder / "labels.csv").write_text(LABELS)
    return folder


def commands(script):
    lines = script.replace("\\\n", "").splitlines()
    found = (re.sub(r"^(\$ )?(\.venv/bin/)?", "", line) for line in lines)
    return [line for line in found if line.startswith("streamproc ")]


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.name)
def test_examples_work(page, files, tmp_path, monkeypatch):
    """Commands that never end, or that need SOLAR's weights, are checked without being run."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    monkeypatch.setenv("PATH", f"{COMMAND.rpartition('/')[0]}:{os.environ['PATH']}")
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            subprocess.run([sys.executable, "-c", text], check=True)
        elif language == "toml" and "project" not in (keys := tomllib.loads(text)):
            for name in re.findall(r"\$\{(\w+)\}", text):
                monkeypatch.setenv(name, "value")
            rest = "" if "sources" in keys else 'sources.a = "match.mp4"\nqueries.a = "acme.png"\n'
            (tmp_path / "files" / "pipeline.toml").write_text(rest + text)
            assert Pipeline.from_file("pipeline.toml").prepare().queries
        for command in commands(text) if language in ("sh", "console") else ():
            words = shlex.split(command)
            if words[1] in NEVER_END or "--weights" in words:
                assert parse(words[1:]).command
            else:
                subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
