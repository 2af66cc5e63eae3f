"""The word lists of `data/vocabulary.toml`, by name."""

import re

from orchestrator.dodging.data import table

NAMES = {name: frozenset(words) for name, words in table("vocabulary")["names"].items()}
PATTERNS = {name: re.compile("|".join(each), re.IGNORECASE) for name, each in table("vocabulary")["patterns"].items()}
SYNTAX = {name: re.compile("|".join(each), re.MULTILINE) for name, each in table("vocabulary")["syntax"].items()}
