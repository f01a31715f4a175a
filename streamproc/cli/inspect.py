"""List the installed stages, or describe one and its options."""

import argparse
from inspect import getdoc

from streamproc.core.errors import UsageError
from streamproc.core.options import options_of
from streamproc.core.registry import installed, stage_type
from streamproc.core.stage import BatchStage, Sink, Source, Stage, StreamStage
from streamproc.launch.line import DEFAULT_LINE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", nargs="?", metavar="STAGE")


def run(args: argparse.Namespace) -> int:
    print(_details(args.stage) if args.stage else _overview())
    return 0


def _kind(stage: type[Stage]) -> str:
    kinds = {Source: "source", StreamStage: "stream", BatchStage: "batch", Sink: "sink"}
    return next((word for base, word in kinds.items() if issubclass(stage, base)), "other")


def _overview() -> str:
    names = [*DEFAULT_LINE, *sorted(installed().keys() - DEFAULT_LINE)]
    lines = []
    for name in names:
        try:
            stage = stage_type(name)
            about = f"{_kind(stage):6}  " + (getdoc(stage) or "").partition("\n")[0]
        except UsageError as error:  # one broken plug-in must not hide the rest
            about = str(error)
        lines.append(f"{name:{max(map(len, names))}}  {about}")
    return "\n".join(lines)


def _details(name: str) -> str:
    stage = stage_type(name)
    lines = [
        f"{name}: a {_kind(stage)} stage, {installed()[name].value}",
        "",
        getdoc(stage) or "",
        "",
    ]
    for label, kinds in (("Needs", stage.needs), ("Gives", stage.gives)):
        lines.append(f"{label}: {', '.join(kind.__name__ for kind in kinds) or 'no parts'}")
    for key, option in options_of(stage).items():
        shared = "; shared with other stages" if option.shared else ""
        lines += [
            "",
            f"{key} = {option.default!r}  ({option.accepts}{shared})",
            f"    {option.help}",
        ]
    return "\n".join(lines)
