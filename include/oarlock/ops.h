// Every function on tensors.
#pragma once

#include "oarlock/ops/attention.h"
#include "oarlock/ops/batch_norm.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation.h"
#include "oarlock/ops/dropout.h"
#include "oarlock/ops/elementwise.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/layer_norm.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/manipulation.h"
#include "oarlock/ops/pool.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/rnn.h"
#include "oarlock/ops/softmax.h"
