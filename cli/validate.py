from .options import Scale, Settings, Spec


def validate(spec: Spec, scale: Scale = "laptop", settings: Settings = None) -> None:
    """Check every point of a spec's sweep, without running or writing anything."""
    from ..specs.experiment import load_experiments

    for experiment in load_experiments(spec, scale, settings or ()):
        submission = experiment.submission
        runs, stages = experiment.size, ", ".join(submission.stages)
        print(f"{submission.stored_name} is valid: {runs} run{'s' * (runs != 1)}, with stages {stages}")
