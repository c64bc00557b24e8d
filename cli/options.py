"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

Spec = Annotated[str, Argument(help="A spec file, a shipped experiment, or a whole shipped study.")]
Stored = Annotated[str | None, Argument(help="A stored experiment, a study or a spec file; by default all.")]
Scale = Annotated[str, Option(help="One of the spec's scales.")]
AnyScale = Annotated[str | None, Option(help="Only what was run at this scale.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="PATH=VALUE", help="Override a value. Repeatable.")
]
PluginFiles = Annotated[
    list[str] | None, Option("--plugin", metavar="FILE", help="Include a plug-in's components. Repeatable.")
]
StoreFolder = Annotated[str, Option("--store", help="The results: a folder, or s3://bucket/prefix.")]
Executor = Annotated[str | None, Option(help="ray, or local. Ray is the default for more than one run.")]
Address = Annotated[str | None, Option(help="A Ray cluster to join, as host:port or auto; or slurm.")]
Cpus = Annotated[int | None, Option(min=1, help="Cores of this machine to use; by default all.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Refresh = Annotated[bool, Option("--refresh", help="Compute every stage again.")]
RefreshStages = Annotated[
    list[str] | None,
    Option(
        "--refresh-stage", metavar="STAGE", help="Compute this stage, and what reads it, again. Repeatable."
    ),
]
KeepStale = Annotated[bool, Option("--keep-stale", help="Use trainings made before their code was edited.")]
FailFast = Annotated[bool, Option("--fail-fast", help="Stop at the first failed run.")]
RESULTS = "results"
