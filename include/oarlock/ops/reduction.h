// Every reduction. An empty list of axes means all of them.
#pragma once

#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/histogram.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/order_statistics.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
