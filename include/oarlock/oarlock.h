// The whole C++ API.
#pragma once

#include "oarlock/autograd.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/autograd/derivatives.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/autograd/saved_tensors.h"
#include "oarlock/autotune.h"
#include "oarlock/io.h"
#include "oarlock/jit.h"
#include "oarlock/nn.h"
#include "oarlock/ops.h"
#include "oarlock/optim.h"
#include "oarlock/program.h"
#include "oarlock/row_sparse.h"
#include "oarlock/runtime.h"
#include "oarlock/tensor.h"
