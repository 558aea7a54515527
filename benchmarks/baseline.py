"""The yardstick for speed: a plain SimPy queue, with one process for each request and no batching.

Usage: python benchmarks/baseline.py

Prints the requests that it simulates in a CPU-second.
"""

import random
import time

import simpy

SLOTS, RATE_RPS, PREFILL_S, DECODE_S = 512, 37, 0.04, 2.56


def serve(env, server, waits_s):
    arrived_s = env.now
    with server.request() as granted:
        yield granted
        yield env.timeout(PREFILL_S)
        waits_s.append(env.now - arrived_s)
        yield env.timeout(DECODE_S)


def send(env, server, count, waits_s):
    gap_s = random.Random(0).expovariate
    for _ in range(count):
        yield env.timeout(gap_s(RATE_RPS))
        env.process(serve(env, server, waits_s))


def requests_per_cpu_s(count=200_000):
    env, waits_s = simpy.Environment(), []
    env.process(send(env, simpy.Resource(env, SLOTS), count, waits_s))
    before_s = time.process_time()
    env.run()
    return len(waits_s) / (time.process_time() - before_s)


if __name__ == "__main__":
    print(round(requests_per_cpu_s()))
