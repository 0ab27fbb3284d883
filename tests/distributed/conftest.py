"""Tests of several ranks. Those in ranks/ run inside the jobs that test_ranks.py starts."""

import os

collect_ignore = [] if "OARLOCK_TEST_IN_RANKS" in os.environ else ["ranks"]
