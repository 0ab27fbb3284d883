// Training across processes. docs/distributed.md is the guide.
#pragma once

#include "oarlock/distributed/collectives.h"
#include "oarlock/distributed/data_parallel.h"
#include "oarlock/distributed/group.h"
#include "oarlock/distributed/model_parallel.h"
