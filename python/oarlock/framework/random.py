"""Seeding the random generator."""

from oarlock._C.api.framework.random import *
