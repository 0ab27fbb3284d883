// Sampling images, and detecting objects in them.
#pragma once

#include "oarlock/ops/vision/boxes.h"
#include "oarlock/ops/vision/nms.h"
#include "oarlock/ops/vision/roi.h"
#include "oarlock/ops/vision/sampling.h"
#include "oarlock/ops/vision/yolo.h"
