"""Requests of chosen lengths, whose prompts no cache has seen."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.stats import qmc

from tco.errors import InputError
from tco.files.text import read_text
from tco.measure.stream import Request

SPREAD = 0.5
"""Lengths are uniform within this share of their mean, so that clients do not fall into step."""
UNIQUE_WORDS = 6
"""A prompt opens with at least this many random words: a trillion openings."""
_VOCABULARY = """
time year people way day man thing woman life child world school state family student group country problem hand part
place case week company system program question work night point home water room mother area money story fact month
book eye job word business side kind head house service friend father power hour game line end member law car city
name team minute idea body back face level office door health person art war history party result change morning reason
girl moment air teacher force foot boy age music market sense plan road field light paper space ground form event table
"""
WORDS = tuple(_VOCABULARY.split())
INSTRUCTION = ". Write a long story."
"""Keeps a server that ignores `ignore_eos` writing."""
_UNSEEDED = random.Random()
"""A seed would make a second run repeat the prompts that the first left in the server's cache."""


@dataclass(frozen=True)
class Mix:
    """Mean lengths, in tokens."""

    input_tokens: int
    output_tokens: int

    def __str__(self) -> str:
        return f"{self.input_tokens}:{self.output_tokens}"

    @property
    def longest(self) -> "Mix":
        return self.scaled(1 + SPREAD)

    def scaled(self, factor: float) -> "Mix":
        return Mix(max(round(self.input_tokens * factor), 1), max(round(self.output_tokens * factor), 1))


def parse_mix(text: str) -> Mix:
    if not (match := re.fullmatch(r"([1-9]\d{0,6}):([1-9]\d{0,6})", text.strip())):
        raise InputError(f"--lengths {text}: give mean prompt and reply tokens as two whole numbers, such as 512:128.")
    return Mix(int(match[1]), int(match[2]))


def parse_input_length(text: str) -> Mix:
    """For embeddings, whose vector counts as a reply of one token."""
    if not (match := re.fullmatch(r"([1-9]\d{0,6})(?::[01])?", text.strip())):
        raise InputError(f"--lengths {text}: an embedding has no reply. Give an input's mean tokens, such as 256.")
    return Mix(int(match[1]), 1)


def random_prompt(words: int) -> str:
    return " ".join(_UNSEEDED.choices(WORDS, k=words)) + INSTRUCTION


@dataclass(frozen=True)
class Ruler:
    """Words to tokens, as this server counts them. The fixed part is its chat template and our instruction."""

    fixed_tokens: float
    tokens_per_word: float

    @property
    def shortest_tokens(self) -> int:
        return round(self.fixed_tokens + UNIQUE_WORDS * self.tokens_per_word)

    def request(self, input_tokens: float, output_tokens: float) -> Request:
        words = round((input_tokens - self.fixed_tokens) / self.tokens_per_word)
        return Request(random_prompt(max(words, UNIQUE_WORDS)), max(round(output_tokens), 1))


class OwnPrompts:
    """The user's prompts, shuffled. One that may have been sent before gets a unique opening."""

    def __init__(self, prompts: Sequence[str], *, sent_before: bool) -> None:
        self._prompts = prompts
        self._sent = set(prompts) if sent_before else set()
        self._waiting: list[str] = []

    def take(self) -> str:
        self._waiting = self._waiting or _UNSEEDED.sample(self._prompts, len(self._prompts))
        prompt = self._waiting.pop()
        if prompt in self._sent:
            return " ".join(_UNSEEDED.choices(WORDS, k=UNIQUE_WORDS)) + "\n" + prompt
        self._sent.add(prompt)
        return prompt


def requests_of(mix: Mix, ruler: Ruler, own: OwnPrompts | None, seed: int) -> Iterator[Request]:
    """Endless. The lengths follow a Halton sequence, so that even a few have nearly the mix's means."""
    sequence = qmc.Halton(d=2, seed=seed)
    while True:
        for input_factor, output_factor in 1 + SPREAD * (2 * sequence.random(64) - 1):
            output_tokens = max(round(mix.output_tokens * output_factor), 1)
            if own:
                yield Request(own.take(), output_tokens)
            else:
                yield ruler.request(mix.input_tokens * input_factor, output_tokens)


def read_prompts(path: Path) -> tuple[str, ...]:
    """One prompt a line; in a `.jsonl` file, each line's `prompt`."""
    if (suffix := path.suffix.lower()) in (".json", ".csv", ".tsv"):
        raise InputError(f"{path}: would be sent line by line, markup and all. Save the prompts as .txt or .jsonl.")
    return tuple(
        _prompt_in(line, f"{path}, line {number}") if suffix == ".jsonl" else line
        for number, line in enumerate(read_text(path).split("\n"), start=1)
        if line.strip()
    )


def _prompt_in(line: str, where: str) -> str:
    try:
        prompt = json.loads(line)["prompt"]
        if prompt.strip().encode():
            return str(prompt)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f'{where}: has no prompt. Write each line as {{"prompt": "..."}}.')
