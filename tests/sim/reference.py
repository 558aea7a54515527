"""The rules of the simulator in plain SimPy: one process a conversation, one timeout a step, one cache entry a token.

It is slow and easy to check by eye. The kernel must match it request for request.
"""

import math
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from itertools import count, groupby, pairwise

import simpy

from tco.sim.engine import job_requests
from tco.sim.kernel.state import LATE, LOST, ON_TIME, REJECTED, TIMED_OUT
from tco.sim.model import SHARED_CONTEXT_SAVING, along
from tco.traffic.batch import FRESH, ON_OFFER, no_structure


def scramble(number):
    bits = number * 0x9E3779B97F4A7C15 % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 1


@dataclass(eq=False)
class Request:
    workload: int
    input_tokens: int
    output_tokens: int
    row: object
    shared: list
    """The names of the tokens that it shares with others."""
    thread: object = field(default_factory=object)
    """Names the rest of its tokens, which its conversation's next turn repeats."""
    keeps_reply: bool = True
    is_later: bool = False
    serial: int = -1
    preemptions: int = 0
    replica: int = -1

    def tokens(self, length):
        return self.shared[:length] + [(self.thread, place) for place in range(len(self.shared), length)]


@dataclass(eq=False)
class Attempt:
    request: Request
    place_in_line: tuple
    cached_tokens: int
    ended: simpy.Event
    holder: object = None
    reply_steps: int = 0
    prompt: int = 0
    """With what it had generated, if it was pre-empted."""
    prefilled: int = 0
    held: int = 0
    generated: int = 0
    hits: tuple = ()
    delay_s: float = 0.0
    first_token_s: float = math.nan


class Tier:
    """A prefix cache. `idle` is in the order of eviction."""

    def __init__(self, room):
        self.room, self.idle, self.pins, self.has_evicted = room, OrderedDict(), Counter(), False

    def match(self, tokens):
        return next(
            (place for place, token in enumerate(tokens) if not (token in self.idle or self.pins[token])), len(tokens)
        )

    def pin(self, request):
        self.pins.update(request.shared)
        for token in [*request.shared, *(token for token in self.idle if token[0] is request.thread)]:
            self.idle.pop(token, None)

    def unpin(self, request, computed):
        self.pins.subtract(request.shared)
        self.idle.update(dict.fromkeys(token for token in reversed(request.tokens(computed)) if not self.pins[token]))

    def evict(self, held):
        self.has_evicted |= len(self.idle) + held > self.room
        while self.idle and len(self.idle) + held > self.room:
            self.idle.popitem(last=False)


class Replica:
    def __init__(self, engine):
        self.engine, self.env, self.pool, self.model = engine, engine.env, engine.pool, engine.pool.model
        self.room = self.model.kv_cache_tokens or 2**60
        self.lanes, self.running = [[] for _ in engine.workloads], []
        self.accepting = self.prefills = False
        self.stepping = None
        self.busy_s = 0.0
        rooms = [self.room, *([self.pool.host_cache.tokens] if self.pool.host_cache else [])]
        self.tiers = [Tier(room) for room in rooms] if self.pool.prefix_cache and self.engine.has_structure else []

    @property
    def waiting(self):
        return [attempt for lane in self.lanes for attempt in lane]

    @property
    def load(self):
        return len(self.waiting) + len(self.running)

    def held(self, attempts):
        """Requests that share a prefix hold it once."""
        shared = [token for each in attempts for token in each.request.shared] if self.tiers else []
        return sum(each.held for each in attempts) - len(shared) + len(set(shared))

    def take(self, attempt):
        attempt.holder = self
        self.lanes[attempt.request.workload].append(attempt)
        if self.stepping is None:
            self.stepping = self.env.process(self.serve(self.plan_step(0.0)))

    def remove(self, attempt, computed=None):
        if attempt in self.running:
            if computed is None:
                computed = attempt.prefilled if attempt.prefilled < attempt.prompt else attempt.held
            for tier in self.tiers:
                tier.evict(self.held(self.running))
                tier.unpin(attempt.request, computed)
            self.running.remove(attempt)
        else:
            self.lanes[attempt.request.workload].remove(attempt)

    def admit(self, previous_step_s):
        """The request that is next in line, if its prompt fits, and how many tokens it loads from the host."""
        attempt = min((lane[0] for lane in self.lanes if lane), key=lambda each: each.place_in_line, default=None)
        if attempt is None or len(self.running) == self.model.max_batch:
            return None, 0
        request, model = attempt.request, self.model
        attempt.prompt = request.input_tokens + attempt.generated
        attempt.held = attempt.prompt + 1
        if self.held([*self.running, attempt]) > self.room:
            return None, 0
        hits = [attempt.cached_tokens]
        for tier in self.tiers:
            tier.evict(self.held(self.running))
            history_tokens = min(request.row["history_tokens"], attempt.prompt - 1) * (not tier.has_evicted)
            hits.append(max(tier.match(request.tokens(attempt.prompt - 1)), history_tokens))
            tier.pin(request)
            tier.evict(self.held([*self.running, attempt]))
        self.running.append(self.lanes[request.workload].pop(0))
        attempt.prefilled, host_tokens = max(hits), max(hits) - max(hits[:2])
        if not attempt.hits:
            attempt.hits = (attempt.prefilled, host_tokens)
            attempt.delay_s = model.delay_s + model.delay_per_token_s * request.input_tokens
            attempt.delay_s += model.lag_steps * previous_step_s
        return attempt, host_tokens

    def plan_step(self, previous_step_s):
        """Gives its length."""
        model, admits = self.model, True
        while True:
            decoding = [each for each in self.running if each.prefilled == each.prompt]
            if self.held(self.running) + len(decoding) <= self.room:
                break
            last, admits = max(self.running, key=lambda each: each.place_in_line), False
            self.remove(last)
            self.lanes[last.request.workload].insert(0, last)
            last.request.preemptions += 1
        shared_tokens = sum(each.held for each in self.running) - self.held(self.running)
        context_tokens = sum(each.held for each in decoding) - int(SHARED_CONTEXT_SAVING * shared_tokens)
        for attempt in decoding:
            attempt.held += 1
        prefill_tokens, pairs, load_s = 0, 0, 0.0
        while prefill_tokens < model.token_budget:
            attempt = next((each for each in self.running if each.prefilled < each.prompt), None)
            if attempt is None:
                attempt, host_tokens = self.admit(previous_step_s) if admits else (None, 0)
                if attempt is None:
                    break
                load_s += host_tokens and host_tokens / self.pool.host_cache.load_tokens_per_s
            chunk = min(attempt.prompt - attempt.prefilled, model.token_budget - prefill_tokens)
            pairs += chunk * (attempt.prefilled + chunk / 2)
            attempt.prefilled += chunk
            prefill_tokens += chunk
        batch, self.prefills = len(decoding), prefill_tokens > 0
        fixed_s = along(model.decode_s, batch) + along(model.tokens_s, batch)
        step_s = float(fixed_s + model.context_s * context_tokens)
        if prefill_tokens:
            step_s += along(model.tokens_s, batch + prefill_tokens) - along(model.tokens_s, batch)
            step_s += along(model.mixed_s, batch) + model.mixed_context_s * context_tokens
            step_s += model.attention_s * pairs + load_s
        return float(step_s)

    def serve(self, step_s):
        while True:
            started_s = self.env.now
            try:
                yield self.env.timeout(step_s)
            except simpy.Interrupt:
                return
            finally:
                self.busy_s += self.env.now - started_s
            for attempt in sorted(self.running, key=lambda each: each.request.serial):
                request = attempt.request
                if attempt.prefilled == attempt.prompt:
                    attempt.generated += 1
                    if attempt.generated == 1:
                        attempt.first_token_s = self.env.now
                    if attempt.generated == attempt.reply_steps:
                        self.remove(attempt, request.input_tokens + request.output_tokens * request.keeps_reply)
                        attempt.ended.succeed(ON_TIME)
            if self.load == 0:
                self.stepping, self.prefills = None, False
                return
            step_s = self.plan_step(step_s)


class ReferenceEngine:
    """Stands where `tco.sim.engine.Engine` does. `fates` has a dictionary for each request, in order of arrival."""

    def __init__(self, pool, workloads, replicas, holds=False, end_s=math.inf):
        self.env, self.pool, self.workloads, self.holds, self.end_s = simpy.Environment(), pool, workloads, holds, end_s
        self.has_structure = any(each.demand.has_structure for each in workloads)
        self.replicas = [Replica(self) for _ in range(replicas)]
        self.routing = pool.fleet.routing if replicas > 1 else "only"
        self.lobby, self.fates, self.starts_s, self.jobs = [], [], [], []
        self.draws, self.owed_turns, self.open_conversations = count(), Counter(), 0

    @property
    def in_flight(self):
        return len(self.lobby) + sum(replica.load for replica in self.replicas)

    @property
    def arrivals(self):
        return len(self.fates)

    @property
    def is_quiet(self):
        return self.open_conversations == 0

    @property
    def next_arrival_s(self):
        edges_s = [at_s for job in self.jobs for at_s in job["edges_s"] if at_s > self.env.now]
        return min([self.starts_s[0], *edges_s]) if self.starts_s else math.inf

    def load_of(self, number):
        return self.replicas[number].load

    def requests_of(self, batch):
        size = len(batch.arrival_s)
        rows = no_structure(size) if batch.structure is None else batch.structure
        for at, row in enumerate(rows):
            workload = 0 if batch.workload is None else int(batch.workload[at])
            tree, run, shared = self.workloads[workload].demand.prefix_tree, row["prefix"], []
            while run >= 0:
                shared[:0] = [(workload, row["trace_copy"], run, place) for place in range(tree.tokens[run])]
                run = tree.parent[run]
            yield Request(workload, int(batch.input_tokens[at]), int(batch.output_tokens[at]), row, shared)

    def offer(self, batch):
        def conversation_of(pair):
            request = pair[1]
            return request if request.row["conversation"] < 0 else (request.workload, request.row["conversation"])

        for _, pairs in groupby(zip(batch.arrival_s.tolist(), self.requests_of(batch), strict=True), conversation_of):
            (start_s, *_), turns = zip(*pairs, strict=True)
            self.starts_s.append(start_s)
            self.env.process(self.conversation(start_s, turns))

    def backfill(self, workload, in_flight, intervals, requests=None):
        sent = job_requests(self.workloads[workload])
        job = {"workload": workload, "room": in_flight, "unsent": 0, "sent": sent, "next": count()}
        self.jobs.append(job | {"edges_s": [at_s for interval in intervals for at_s in interval]})
        self.env.process(self.release(self.jobs[-1], intervals, requests or math.inf))

    def release(self, job, intervals, requests):
        for start_s, end_s in intervals:
            for at_s, unsent in ((start_s, requests), (end_s, 0)):
                yield self.env.timeout(at_s - self.env.now)
                job["unsent"] = unsent

    def send_from_a_job(self):
        job = next((job for job in self.jobs if job["unsent"] and job["room"]), None)
        if job is None or self.would_reject():
            return False
        at = next(job["next"]) % len(job["sent"].arrival_s)
        (request,) = self.requests_of(job["sent"].part(slice(at, at + 1))._replace(workload=[job["workload"]]))
        job["unsent"], job["room"] = job["unsent"] - 1, job["room"] - 1

        def one():
            self.open_conversations += 1
            yield from self.request(request)
            self.open_conversations -= 1
            job["room"] += 1

        self.env.process(one())
        return True

    def run_until(self, until_s):
        while self.lobby and self.serving:
            self.route(self.lobby.pop(self.lobby.index(min(self.lobby, key=self.place_in_lobby))))
        while True:
            if self.env.peek() > self.env.now and self.send_from_a_job():  # after all else that happens at this instant
                continue
            if self.env.peek() > until_s + 1e-12:
                break
            self.env.step()
        if until_s > self.env.now:
            self.env.run(until_s)

    def place_in_lobby(self, attempt):
        return attempt.place_in_line[0], attempt.request.workload

    def switch(self, numbers, accepting):
        for number in numbers:
            self.replicas[number].accepting = accepting

    def crash(self, numbers):
        self.switch(numbers, False)
        lost = [attempt for n in numbers for attempt in self.replicas[n].waiting + self.replicas[n].running]
        for attempt in sorted(lost, key=lambda attempt: attempt.request.serial):
            attempt.holder.remove(attempt)
            attempt.ended.succeed(LOST)
        for replica in (self.replicas[number] for number in numbers if lost):
            if replica.stepping:
                replica.stepping.interrupt()
                replica.stepping, replica.prefills = None, False
        self.empty_caches(numbers)
        while self.env.peek() == self.env.now:
            self.env.step()

    def empty_caches(self, numbers):
        for number in numbers:
            for tier in self.replicas[number].tiers:
                tier.evict(2**62)

    @property
    def serving(self):
        return [replica for replica in self.replicas if replica.accepting]

    def would_reject(self):
        cap = self.pool.fleet.max_in_flight or math.inf
        return all(replica.load >= cap for replica in self.serving) if self.serving else not self.holds

    def pick(self, request):
        least = picked = min(self.serving, key=lambda replica: replica.load)
        if self.routing in ("round_robin", "random"):
            draws = self.draws if self.routing == "round_robin" else map(scramble, self.draws)
            picked = next(each for draw in draws if (each := self.replicas[draw % len(self.replicas)]).accepting)
        elif self.routing == "prefix":
            tokens = request.tokens(2 * (request.input_tokens + request.output_tokens))
            matches = {each: max((tier.match(tokens) for tier in each.tiers), default=0) for each in self.serving}
            holders = [each for each in self.serving if matches[each] == max(matches.values())]
            holder = min(holders, key=lambda replica: replica.load)
            others = [each.load for each in self.serving if each is not holder]
            usual = sum(others) / len(others) if len(holders) == 1 and others else least.load
            picked = holder if holder.load <= usual + 3 * math.sqrt(usual) + 2 else least
        return picked if picked.load < (self.pool.fleet.max_in_flight or math.inf) else least

    def route(self, attempt):
        request, most_tokens = attempt.request, self.pool.max_request_tokens
        attempt.holder = None
        if request.input_tokens + request.output_tokens > most_tokens or self.would_reject():
            attempt.ended.succeed(REJECTED)
        elif not self.serving:
            attempt.holder = self.lobby
            self.lobby.append(attempt)
        else:
            replica, steps = self.pick(request), request.output_tokens
            are_equal = self.workloads[request.workload].demand.has_equal_replies and steps > 2
            if are_equal and self.routing in ("least_loaded", "prefix") and (replica.prefills or replica.waiting):
                most = max(int(0.02 * steps), 1)
                steps = min(
                    steps + scramble(request.serial) % (2 * most + 1) - most, most_tokens - request.input_tokens
                )
            attempt.reply_steps, request.replica = steps, self.replicas.index(replica)
            replica.take(attempt)

    def conversation(self, start_s, turns):
        env, first = self.env, turns[0]
        yield env.timeout(start_s - env.now)
        self.starts_s.pop(0)
        if first.row["resumed"] == FRESH:
            self.owed_turns[first.workload] -= first.row["is_later"]
        elif not first.row["history_tokens"]:
            return
        if first.row["resumed"] == ON_OFFER and self.owed_turns[first.workload] < 0:
            self.owed_turns[first.workload] += 1
            return
        for before, turn in pairwise(turns):
            turn.is_later = True
            before.keeps_reply = turn.input_tokens >= before.input_tokens + before.output_tokens
            if turn.row["prefix"] == before.row["prefix"] and turn.input_tokens >= before.input_tokens:
                turn.thread = before.thread
        self.open_conversations += 1
        ended_s = env.now
        for turn in turns:
            due_s = max(ended_s + turn.row["think_s"] * turn.is_later, turn.row["logged_s"])
            if turn.is_later and not (due_s < self.end_s or turn.row["logged_s"] < self.end_s):
                break
            if due_s > env.now:
                yield env.timeout(due_s - env.now)
            self.owed_turns[turn.workload] -= turn.is_later
            ended_s = yield from self.request(turn)
        self.open_conversations -= 1

    def request(self, request):
        """Gives the time at which the client has its answer."""
        env, workload = self.env, self.workloads[request.workload]
        client, arrival_s, request.serial = workload.client, env.now, len(self.fates)
        fate = {"arrival_s": arrival_s, "workload": request.workload, "input_tokens": request.input_tokens}
        self.fates.append(fate)
        cached_tokens = int(request.input_tokens * workload.cached_prompt_share)
        cached_tokens = max(cached_tokens, request.row["cached_tokens"] * self.pool.prefix_cache)
        ttft_s = e2e_s = math.nan
        for retries in range(client.retries + 1):
            if retries:
                yield env.timeout(client.backoff_s * 2 ** (retries - 1))
                yield env.all_of([env.timeout(0)])  # at one instant, timeouts come before retries
            attempt = Attempt(request, (workload.priority, env.now, request.serial), cached_tokens, env.event())
            deadline_s = env.now + (client.timeout_s or math.inf)
            deadline = env.timeout(client.timeout_s) if client.timeout_s else env.event()
            self.route(attempt)
            yield attempt.ended | deadline
            outcome = attempt.ended.value if attempt.ended.triggered else TIMED_OUT
            outside_s = attempt.delay_s + client.overhead_ms / 1000
            if outcome == TIMED_OUT:
                attempt.holder.remove(attempt)
            elif outcome == ON_TIME and env.now + outside_s > deadline_s:
                outcome = TIMED_OUT
                yield env.any_of([deadline])  # as above, so that deadlines at one instant pass in the order of sending
            elif outcome == ON_TIME:
                ttft_s, e2e_s = attempt.first_token_s + outside_s - arrival_s, env.now + outside_s - arrival_s
                tpot_s = (e2e_s - ttft_s) / max(attempt.reply_steps - 1, 1)
                outcome = ON_TIME if ((ttft_s, tpot_s, e2e_s) <= workload.limits_s[0]).all() else LATE
                break
        fate.update(outcome=outcome, retries=retries, ttft_s=ttft_s, e2e_s=e2e_s, replica=request.replica)
        fate["cached_tokens"], fate["host_cached_tokens"] = attempt.hits or (0, 0)
        fate["preemptions"] = request.preemptions
        return env.now if math.isnan(e2e_s) else env.now + outside_s
