// Every function that makes a tensor without random draws.
#pragma once

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/creation/sequences.h"
