"""A container: the real state machine of the agent, its rank, and its way to the manager."""

from tests.simulation.world import Alarm, Violation
from training_operator.agent.program.machine import Machine, Settings
from training_operator.agent.program.server import ANSWER_SECONDS, CONNECT_SECONDS
from training_operator.agent.protocol import termination_message

# The machine may be woken late, and looking at a stopping command less often saves time.
SHORTEST_SLEEP = 0.5


class Container:
    def __init__(self, pod, env):
        self.pod, self._run, self._world = pod, pod.run, pod.run.world
        self.load_seconds, self.rank, self.running = pod.run.load_seconds, None, True
        self._has_agent = "TRAINING_AGENT_DIR" in env
        self._grace = pod.grace_seconds
        settings = Settings(
            int(env["TRAINING_ATTEMPT"]),
            self._grace,
            has_server=self._has_agent,
            waits_for_operator=env.get("TRAINING_AGENT_WAIT") == "true",
        )
        self._machine = Machine(self._world.clock, settings, pod.memory)
        self.wake, self._open = Alarm(self._world, self._step).set, None
        self._may_start = True
        """False if the job had ended or was suspended when the latest directive was sent."""
        self.wake()

    def sigterm(self):
        self._machine.sigterm(self._world.clock)
        self.wake()

    def sigkill(self):
        self._end(137, "")

    def _step(self):
        if not self.running:
            return
        world = self._world
        actions = self._machine.step(world.clock, self.rank)
        self.pod.memory = actions.remember or self.pod.memory
        if actions.start is not None:
            world.say(f"{self.pod.name} starts attempt {actions.start}")
            if not self._may_start:
                raise Violation(1, f"{self.pod.name} starts, though the job is over or suspended")
            self._run.allowed.add(actions.start)
            told = dict(actions.told.variables if actions.told else ())
            self.rank = self._run.training.start(self, actions.start, told)
        if actions.terminate:
            self.rank.terminate()
        if actions.kill:
            if self.rank.doing.startswith("saving") and not self.rank.is_fenced:
                raise Violation(6, f"the agent in {self.pod.name} tears a checkpoint")
            self.rank.kill()
        if actions.report:
            self._post(actions.report)
        if actions.exit_code is not None:
            words = self._has_agent and actions.last_words
            self._end(actions.exit_code, termination_message(words).decode() if words else "")
        elif actions.wake_at is not None:
            self.wake(actions.start is None and max(actions.wake_at - world.clock, SHORTEST_SLEEP))

    def _end(self, code, message):
        if self.running:
            self.running = False
            if self.rank:
                self.rank.exit(137)
            self._world.say(f"{self.pod.name} exits with {code} {message!r}")
            self.pod.container_ended(code, message)

    def _post(self, report):
        world, run, sequence = self._world, self._run, report.sequence
        self._open = sequence

        def reply(directive):
            allowed = not (world.ended or world.holds("Suspended"))
            if not self._is_lost():
                world.after(world.delay(0.3), self._receive, sequence, directive, allowed)

        if self._is_lost():
            world.after(CONNECT_SECONDS, self._receive, sequence, None)
        elif not run.manager.alive:
            world.after(SHORTEST_SLEEP, self._receive, sequence, None)
        else:
            world.after(world.delay(0.3), run.manager.post, self.pod.uid, report, reply)
            world.after(ANSWER_SECONDS, self._receive, sequence, None)

    def _is_lost(self):
        world = self._world
        return world.clock < self.pod.cut_off_until or world.rng.random() < self._run.drop_rate

    def _receive(self, sequence, directive, allowed=True):
        if sequence != self._open:
            return
        self._open, world, conversation = None, self._world, self._machine.conversation
        if directive is None:
            conversation.fail(world.clock, sequence, "no answer", world.rng.random())
        else:
            if directive != conversation.directive:
                world.say((self.pod.name, directive))
            conversation.receive(world.clock, sequence, directive)
            self._may_start = allowed
        self.wake()
