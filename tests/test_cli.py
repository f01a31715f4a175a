import fcntl
import os
import pty
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
import torch

from support import ACME, COMMAND, cli, parsed


def on_terminal(*arguments, cwd):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    chunks = []
    with subprocess.Popen([COMMAND, *arguments], cwd=cwd, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                chunks.append(chunk)
    os.close(ours)
    return b"".join(chunks).decode()


def test_a_pipe_gets_json_lines_and_a_bad_source_one_line(media):
    result = cli(
        "watch",
        "gone.mp4",
        "-q",
        "brand=acme.png",
        "match.mp4",
        "-q",
        "brand=globex.png",
        cwd=media,
    )

    events = parsed(result.stdout)
    common = {"kind", "id", "appearance", "source", "query", "time", "score", "box"}
    assert [set(event) for event in events[:2]] == [common, common | {"start", "end", "reason"}]
    assert {(event["source"], event["query"]) for event in events} == {("match.mp4", "brand")}
    assert result.stderr == "streamproc: gone.mp4: No such file or directory\n"
    assert result.returncode == 1


def test_a_terminal_gets_readable_lines_progress_and_a_summary(media, tmp_path):
    shutil.copy(media / "match.mp4", tmp_path / "a\x1b[2J.mp4")
    queries = ["-q", media / "acme.png", "-q", f"street={media}/match.mp4#t=0&xywh=0,0,90,90"]

    shown = on_terminal("watch", "a\x1b[2J.mp4", *queries, cwd=tmp_path)

    assert "0:00:02.30  acme    disappeared  1.60 s from 0:00:00.70" in shown
    assert "% |" in shown
    assert "Watched 0:00:07.00 of 1 source" in shown and "acme    2 appearances, 2.1 s" in shown
    assert "\x1b[2J" not in shown and "a\\x1b[2J.mp4" in shown


def test_stats_count_each_stages_frames_and_name_the_bottleneck(media):
    flags = ["-q", "acme.png", "--stages", "count,square,tell", "--stats"]

    rows = [line.split() for line in cli("watch", "200", *flags, cwd=media).stderr.splitlines()[2:]]

    assert [(row[0], row[2]) for row in rows] == [(n, "200") for n in ("count", "square", "tell")]
    assert [row[0] for row in rows if row[-1] == "bottleneck"] == ["square"]


def test_finding_nothing_is_a_success(media):
    result = cli("watch", "globex.png", "-q", "acme.png", cwd=media)

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-q", "gone.png"], "query 'gone': gone.png: No such file or directory"),
        (["-q", "name="], "names no image"),
        (["--workers", "embed"], "--workers takes STAGE=N"),
        (["--set", "patience=2"], "--set takes STAGE.OPTION=VALUE"),
        (["-c", "acne.threshold=1"], "did you mean 'acme'"),
        (["--device", "gpu"], "device must be auto, cpu, cuda or cuda:N"),
        (["--device", f"cuda:{torch.cuda.device_count()}"], "was asked for, but torch finds"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(media, flags, message):
    result = cli("watch", "match.mp4", "-q", "acme.png", *flags, cwd=media)

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[querys]", "did you mean 'queries'"),
        ('[queries]\nacme = ""', "a path or a value is empty"),
        ("stages = 3", "stages cannot be"),
        ("[sources\n", "line 1"),
        ('[sources]\na = "rtsp://u:${NOT_SET_ANYWHERE}@127.0.0.1/"', "NOT_SET_ANYWHERE is not set"),
        (
            'workers.embed.replica = 2\nsources.a = "a"\nqueries.b = "b.png"',
            "did you mean 'replicas'",
        ),
    ],
)
def test_a_wrong_pipeline_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    ACME.save(tmp_path / "b.png")

    result = cli("run", "p.toml", cwd=tmp_path)

    assert result.returncode == 2
    assert result.stderr.startswith("streamproc: p.toml: ") and message in result.stderr


def test_inspect_documents_built_in_and_outside_stages():
    listing, details = cli("inspect").stdout, cli("inspect", "square").stdout

    assert "Keep a frame on a cut" in listing and "Square each number" in listing
    assert "'broken' could not be loaded" in listing
    assert "Needs: Number, Queries" in details
    assert "batch = 1  (a whole number, at least 1)\n    Frames at once." in details


def test_a_closed_pipe_ends_the_run_quietly(media):
    command = f"{COMMAND} watch 9999999 -q acme.png --stages count,square,tell | head -1"

    result = subprocess.run(
        command, shell=True, cwd=media, capture_output=True, text=True, timeout=60
    )

    assert (len(parsed(result.stdout)), result.stderr) == (1, "")


def test_checking_a_job_does_not_load_torch(media):
    script = "import streamproc as s, sys; s.watch('a', 'acme.png'); print('torch' in sys.modules)"

    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=media, text=True) == "False\n"
    )
