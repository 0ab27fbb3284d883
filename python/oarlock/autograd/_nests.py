"""See ``oarlock._nests``."""

from oarlock._nests import map_nest as map_nest
