"""The mends that name a command-line flag. A front end with a box for the value shows the sentence without them."""

import re

PRICES = " (--price NAME=HOURLY)"
PRICE = "; give one with --price {name}=HOURLY, or rent or own in a scenario"
SCORE = "; give one with quality = VALUE or --quality NAME=VALUE"
_ANY = re.compile("|".join(".*?".join(map(re.escape, each.split("{name}"))) for each in (PRICES, PRICE, SCORE)))


def without_flags(sentence: str) -> str:
    return _ANY.sub("", sentence)
