"""Not launch-bound: the time is in strings, dicts and JSON."""

import json
import random


def invent(count):
    return " ".join("".join(random.choices("abcdef", k=4)) for _ in range(count))


def tally(text):
    counts = {}
    for word in text.split():
        counts[word.upper()] = counts.get(word.upper(), 0) + 1
    return json.dumps(counts, sort_keys=True)


random.seed(0)
text = invent(200_000)
for _ in range(60):
    size = len(tally(text))
print(size)
