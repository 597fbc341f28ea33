"""The planner under random events, with an operator that may die after any write."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.support.world import World, pytorch
from training_operator.model.ledger import format_ranges, parse_ranges
from training_operator.model.spec import MAX_REPLICAS

PICK = st.integers(0, 11)
SEEDED = settings(derandomize=True, database=None, deadline=None)


class Life(RuleBasedStateMachine):
    @initialize(
        policy=st.sampled_from(["OnFailure", "ExitCode", "Always"]),
        whole=st.booleans(),
        limit=st.sampled_from([None, None, 3]),
        clean=st.sampled_from(["None", "Running", "All"]),
    )
    def submit(self, policy, whole, limit, clean):
        scope = {"restartScope": "Job" if whole else "Replica"}
        job = pytorch(3, policy, master=False, backoffLimit=limit, cleanPodPolicy=clean)
        job["spec"]["runPolicy"]["recovery"] = scope
        self.world, self.whole, self.limit, self.clean = World(job).start(), whole, limit, clean
        self.crashes = 0
        self.excused = False
        """Whether a crash may have needed no retry, as its pod was to go anyway."""
        self.finished, self.verdict, self.retries = {}, None, (0, 0)

    def running(self, pick):
        pods = self.world.pods
        names = [
            name
            for name in sorted(pods)
            if pods[name].get("status", {}).get("phase") == "Running"
            and "deletionTimestamp" not in pods[name]["metadata"]
        ]
        return names[pick % len(names)] if names else None

    @rule(writes=st.none() | st.integers(0, 3), then=st.booleans())
    def sync(self, writes, then):
        self.world.sync(writes)
        if then:
            self.world.now += timedelta(seconds=301)
            self.world.run()

    @rule(pick=PICK, how=st.sampled_from(["succeed", "kill", "kill", "crash", "preempt"]))
    def pod_ends(self, pick, how):
        if not (name := self.running(pick)):
            return
        if how == "succeed":
            self.world.exit(name, 0)
        elif how == "preempt":
            self.world.preempt(name)
        elif how == "crash" and self.world.pods[name]["spec"]["restartPolicy"] != "Never":
            self.world.crash(name)
        else:
            self.world.exit(name, 137)
        self.crashes += how in ("kill", "crash")

    @rule(pick=PICK)
    def pod_goes(self, pick):
        """A terminating pod ends, or someone deletes one that is known to have succeeded."""
        self.world.sync(1)  # As the controller does, which keeps a deleted pod until it has.
        pods = self.world.pods
        gone = [n for n in sorted(pods) if "deletionTimestamp" in pods[n]["metadata"]]
        gone += [name for name in self.recorded() if name in pods]
        if gone:
            self.world.delete(pods[gone[pick % len(gone)]], force=True)

    @rule(suspend=st.sampled_from([False, False, True]), workers=st.sampled_from([3, 3, 1, 4]))
    def edit(self, suspend, workers):
        self.excused |= suspend or workers < self.workers
        self.world.scale(workers).job["spec"]["runPolicy"]["suspend"] = suspend
        self.finished = {}

    @property
    def workers(self):
        return self.world.job["spec"]["pytorchReplicaSpecs"]["Worker"]["replicas"]

    def recorded(self):
        ranges = self.world.status.get("ledger", {}).get("succeeded", {}).get("Worker", "")
        return [f"j-worker-{index}" for index in sorted(parse_ranges(ranges))]

    @invariant()
    def no_retry_is_counted_twice_or_taken_back(self):
        now = self.world.retries
        assert self.retries[0] <= now[0] <= self.crashes
        assert self.retries[1] <= now[1]
        assert len(self.world.restarts) == sum(now)
        self.retries = now

    @invariant()
    def a_verdict_never_changes(self):
        if self.verdict:
            assert self.world.status == self.verdict[0]
            assert {self.world.uid(name) for name in self.world.pods} <= self.verdict[1]
        elif self.world.state in ("Succeeded", "Failed"):
            self.verdict = self.world.status, {self.world.uid(name) for name in self.world.pods}

    @invariant()
    def finished_work_is_not_run_again(self):
        world = self.world
        attempt = world.status.get("ledger", {}).get("attempt", 0)
        for name, since in self.finished.items():
            if since == attempt and name in world.pods and not self.verdict:
                assert world.pods[name].get("status", {}).get("phase") == "Succeeded"
        if not world.job["spec"]["runPolicy"].get("suspend"):
            wanted = self.recorded()
            self.finished |= {n: attempt for n in wanted if int(n[-1]) < self.workers}

    @invariant()
    def pods_of_two_attempts_never_run_together(self):
        if self.whole:
            assert len({self.world.env(name)["TRAINING_ATTEMPT"] for name in self.world.pods}) <= 1

    def teardown(self):
        """Left in peace, the job reaches the right end, leaks nothing, and goes quiet."""
        if not hasattr(self, "world"):
            return
        world = self.world.edit(suspend=False)
        for _ in range(3):
            world.finish_terminations().wait(301).run().settle()
        if world.state == "Running" and not (self.whole or self.excused):
            assert world.retries[0] == self.crashes
        while name := self.running(0):
            world.exit(name, 0)
        world.settle().finish_terminations()
        if world.state != "Succeeded":
            assert world.status["failureCause"] == "BackoffLimitExceeded"
            assert self.crashes >= self.limit
        assert self.clean != "All" or not world.objects
        assert world.wake_at is None


TestLife = Life.TestCase
TestLife.settings = settings(SEEDED, max_examples=100, stateful_step_count=40)


@SEEDED
@given(st.sets(st.integers(0, 40)))
def test_index_ranges_read_back_as_written(indices):
    assert parse_ranges(format_ranges(indices)) == indices


def test_index_ranges_are_compact_and_a_forged_one_is_read_in_bounded_memory():
    assert format_ranges({7, 0, 1, 2, 3}) == "0-3,7"
    assert parse_ranges("x,-1,2-,3," + "5-999999999," * 10_000) == {3, *range(5, MAX_REPLICAS)}
