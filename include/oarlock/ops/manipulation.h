// Every function that changes shapes, or moves elements without reading them.
#pragma once

#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/parts.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reinterpret.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/strided.h"
#include "oarlock/ops/shape/transpose.h"
