// Every element-wise function. Operands broadcast, and their dtypes are promoted as in Paddle.
#pragma once

#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/floats.h"
#include "oarlock/ops/elementwise/integers.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/polar.h"
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/operators.h"
