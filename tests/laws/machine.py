"""A user who does anything with a store, in any order. After each move the store's laws must hold.

It uses only commands and the public API, and knows the right results from running each spec in an empty store.
"""

import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import traceback
import warnings
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import xarray as xr
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from laws.driver import command, run, run_apart, watched, work_done

import modelsys as ms

SECRET = b"a patient's name"
BASE = {
    "plugins": ["lab"],
    "task": {"type": "guess"},
    "model": {"type": "dial"},
    "training": {"steps": 4, "log_every": 1, "optimizer": {"type": "sgd", "lr": 0.05, "momentum": 0.5}},
    "analyses": {"reading": {"type": "reading"}},
    "resources": {"resume_seconds": 0},
}
SEARCH = {"over": {"task.guess": {"integers": [0, 9]}}, "minimize": "training.loss", "sampler": "random"}
GC_OPTIONS = st.sampled_from([(), ("--superseded",), ("--states",), ("--superseded", "--states")])
NAMES = st.sampled_from(["search", "sweep"])
MOMENTS = st.integers(0, 40)
EXPECTED = {}  # By spec, code and data.

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["laws.driver", "modelsys.engine.launch", "torch._dynamo"])


def interrupt():
    raise KeyboardInterrupt


def fail():
    raise OSError(28, "No space left on device")


class Lab(RuleBasedStateMachine):
    is_shared = True  # Whether other processes can reach the store.

    def new_store(self):
        return str(self.folder / "results")

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="private-")))
        self.stack.enter_context(chdir(self.folder))
        self.stack.enter_context(warnings.catch_warnings(action="ignore"))
        self.store, self.specs = self.new_store(), {}
        self.floor, self.goal, self.was_edited = 0.0, 0, False
        self.finished = {}  # By address: the stages that need never be computed again.
        self.with_state = set()  # Those of them that a longer training can go on from.
        self.unfinished_refresh = None
        Path("lab").mkdir()
        Path("lab/patients.csv").write_bytes(SECRET)
        self.write_project()
        self.set_sweep([0], [0], 4, 0)
        self.set_search(4, True)

    def teardown(self):
        if isinstance(sys.exception(), Exception):  # Hypothesis hides a breach that it cannot repeat.
            traceback.print_exc()
        self.stack.close()

    # What the user writes.

    def write_project(self):
        code = Path(__file__).with_name("parts.py").read_text()
        Path("lab/__init__.py").write_text(code.replace("FLOOR = 0.0", f"FLOOR = {self.floor}"))
        Path("goal.txt").write_text(str(self.goal))

    def write(self, name, **changes):
        self.specs[name] = json.dumps(BASE | changes)
        Path(f"{name}.yaml").write_text(self.specs[name])

    def set_sweep(self, seeds, guesses, steps, phase):
        phases = [{"steps": steps}, {"steps": phase, "optimizer": {"lr": 0.01}}] if phase else []
        training = BASE["training"] | {"steps": steps + phase, "phases": phases}
        self.write("sweep", training=training, sweep={"seed": sorted(seeds), "task.guess": sorted(guesses)})

    def set_search(self, samples, stops):
        stopping = {"first": 1, "factor": 2} if stops else None
        self.write("search", search=SEARCH | {"samples": samples, "stopping": stopping})

    # What must be so.

    def trees(self, location=None):
        with suppress(ms.ModelsysError):
            ms.open_store(location or self.store).experiments()
            return self._trees(ms.open_store(location or self.store))
        return {}

    def _trees(self, store):
        try:
            return {name: store.tree(name) for name in store.experiments()}
        except ms.ModelsysError as error:
            raise AssertionError(f"an experiment does not load: {error}") from error

    def expected(self, name):
        if (key := (self.specs[name], self.floor, self.goal)) not in EXPECTED:
            with tempfile.TemporaryDirectory() as empty, watched():
                assert not run(name, empty).failed
                EXPECTED[key] = ms.open_store(empty).tree(name), {each["address"] for each in work_done()}
        return EXPECTED[key]

    def account(self):
        """No finished work was done twice, not even the first steps of a longer training."""
        for done in work_done():
            assert done["address"] not in self.finished, "a finished stage was computed again"
            if done["steps"]:
                first = done["phases"][0]["steps"] if done["phases"] else done["steps"]
                shorter = [self.finished[each] for each in self.with_state]
                usable = [e["steps"] for e in shorter if e["setup"] == done["setup"] and e["steps"] <= first]
                assert done["updates"] <= done["steps"] - max(usable, default=0), "updates were made again"
            self.finished[done["address"]] = done
            if done["steps"] and not done["phases"]:
                self.with_state.add(done["address"])

    def forget(self):
        """From here on, any work may be needed again."""
        self.finished, self.with_state = {}, set()

    def attempt(self, name, refresh=False):
        """Run a spec. If it is refused for being out of date, do as the message says."""
        recipe = name, self.specs[name], self.floor, self.goal
        if refresh and self.unfinished_refresh != recipe:
            self.forget()
        if refresh or (self.unfinished_refresh or [None])[0] == name:
            self.unfinished_refresh = None
        if refresh:
            self.unfinished_refresh = recipe
        try:
            summary = run(name, self.store, refresh=refresh)
        except ms.ModelsysError as error:
            if refresh or not (self.was_edited and "--refresh" in str(error)):
                raise
            work_done()
            return self.attempt(name, refresh=True)
        if refresh:
            self.unfinished_refresh = None
        return summary

    def settle(self, name, refresh=False, **meddling):
        """Run a spec to its end. Its results are those of an empty store, and a repeat has nothing to do."""
        with watched(**meddling):
            assert not self.attempt(name, refresh).failures
        self.account()
        expected = self.expected(name)[0]
        for _ in range(2):
            xr.testing.assert_identical(ms.open_store(self.store).tree(name), expected)
            with watched():
                assert not run(name, self.store).failures
            assert not work_done(), "a repeat computed something"

    def collect(self, options):
        status, said = command("gc", "--delete", *options, "--store", self.store)
        assert status == 0, said

    def after_collecting(self, options):
        if options:
            self.with_state = set()
        if "--superseded" in options:
            store = ms.open_store(self.store)
            keys = {key for name in store.experiments() for key in store.view(name).submission.reads}
            self.finished = {at: each for at, each in self.finished.items() if at.partition("-")[0] in keys}

    @invariant()
    def every_experiment_loads(self):
        self.loaded = self.trees()

    # The moves.

    @initialize(name=NAMES)
    def begin(self, name):
        self.settle(name)

    @rule(name=NAMES, refresh=st.booleans())
    def run_again(self, name, refresh):
        self.settle(name, refresh)

    @rule(
        seeds=st.sets(st.integers(0, 1), min_size=1),
        guesses=st.sets(st.integers(0, 9), min_size=1, max_size=2),
        steps=st.sampled_from([2, 4, 6]),
        phase=st.sampled_from([0, 2]),
        now=st.booleans(),
    )
    def change_the_sweep(self, now, **recipe):
        self.set_sweep(**recipe)
        if now:
            self.settle("sweep")

    @rule(samples=st.integers(3, 6), stops=st.booleans(), now=st.booleans())
    def change_the_search(self, now, **recipe):
        self.set_search(**recipe)
        if now:
            self.settle("search")

    @rule(in_code=st.booleans(), name=NAMES, refresh=st.booleans())
    def edit(self, in_code, name, refresh):
        if in_code:
            self.floor = 1 - self.floor
        else:
            self.goal = 9 - self.goal
        self.write_project()
        self.was_edited = True
        self.forget()
        self.settle(name, refresh)

    @rule(name=NAMES, refresh=st.booleans(), at=MOMENTS, repeat=st.booleans())
    def be_interrupted(self, name, refresh, at, repeat):
        with watched(at, interrupt), suppress(KeyboardInterrupt):
            self.attempt(name, refresh)
        self.after_a_stop(name, refresh, repeat)

    def after_a_stop(self, name, refresh, repeat):
        if self.unfinished_refresh and not self.has_begun_refresh():
            self.unfinished_refresh = None
        self.account()
        if repeat:
            self.settle(name, refresh)

    def has_begun_refresh(self):
        return bool(ms.open_store(self.store).backend.files("refreshing"))

    @rule(name=NAMES, refresh=st.booleans(), at=st.integers(0, 8))
    def fail_once(self, name, refresh, at):
        with watched(at, fail, updates_only=True):
            self.attempt(name, refresh)
        self.account()
        self.settle(name)

    def apart(self, name, killed_at=None, **options):
        arguments = self.folder, dict(os.environ), name, self.store, killed_at, options
        (process := PROCESSES.Process(target=run_apart, args=arguments)).start()
        return process

    @precondition(lambda self: self.is_shared and not self.unfinished_refresh)
    @rule(name=NAMES, refresh=st.booleans(), at=MOMENTS, options=st.none() | GC_OPTIONS)
    def be_killed(self, name, refresh, at, options):
        if refresh:
            self.forget()
        (process := self.apart(name, at, refresh=refresh)).join()
        assert process.exitcode in (0, 9, *[3] * self.was_edited)
        self.outwait_the_dead()
        if refresh:
            self.unfinished_refresh = name, self.specs[name], self.floor, self.goal
        self.after_a_stop(name, refresh, repeat=False)
        if options is not None:
            self.collect(options)
            self.after_collecting(options)
        self.settle(name, refresh)

    def outwait_the_dead(self):
        """A folder's locks end with their holder."""

    @precondition(lambda self: self.is_shared and not (self.was_edited or self.unfinished_refresh))
    @rule(first=NAMES, second=NAMES)
    def run_two_drivers(self, first, second):
        for process in [self.apart(first), self.apart(second)]:
            process.join()
            assert process.exitcode == 0
        self.with_state = set()  # A shorter training may have ended just after the longer one began.
        addresses = [done["address"] for done in work_done()]
        assert len({*addresses, *self.finished}) == len(addresses) + len(self.finished)
        self.finished |= dict.fromkeys(addresses)
        for name in (first, second):
            self.settle(name)

    @rule(options=GC_OPTIONS)
    def collect_garbage(self, options):
        self.collect(options)
        self.after_collecting(options)
        for name, tree in self.trees().items():
            xr.testing.assert_identical(tree, self.loaded[name])

    @rule(name=NAMES, refresh=st.booleans(), at=MOMENTS, options=GC_OPTIONS)
    def collect_beside_a_run(self, name, refresh, at, options):
        self.with_state = set() if options else self.with_state
        if "--superseded" in options:
            self.forget()
        self.settle(name, refresh, at=at, act=lambda: self.collect(options))
        self.after_collecting(options)

    @rule()
    def run_the_winner(self):
        self.settle("search")
        status, said = command("best", "search", "-o", "best.yaml", "--store", self.store)
        assert status == 0, said
        with watched():
            summary = run("best", self.store)
        assert (summary.trained, summary.analysed, summary.failed) == (0, 0, 0)
        losses = self.expected("search")[0]["training"]["final_loss"]
        assert ms.open_store(self.store).load("best", "training")["final_loss"] == losses.min()

    @rule(place=st.integers(0, 2))
    def export(self, place):
        name = sorted(self.loaded)[place % len(self.loaded)]
        status, said = command("export", name, "-o", "shared", "--store", self.store)
        assert status == 0, said
        xr.testing.assert_identical(self.trees("shared")[name], self.loaded[name])
        for file in filter(Path.is_file, Path("shared").rglob("*")):
            assert not any(private in file.read_bytes() for private in (SECRET, b"private-")), file
        shutil.rmtree("shared")

    @rule(stage=st.sampled_from(["training", "reading"]))
    def load_lazily(self, stage):
        for name, tree in self.loaded.items():
            lazy = ms.open_store(self.store).load(name, stage, lazy=True)
            xr.testing.assert_equal(lazy.compute(), tree[stage].to_dataset())
