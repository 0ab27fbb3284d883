// The layers that belong to no other, so that the debugging tools can name layers and parameters.
#pragma once

#include <mutex>

#include "debug/parameters.h"
#include "oarlock/nn/layer.h"

namespace oarlock::nn {

class LiveLayers {
 public:
  // Guards the list, and the parts of every layer while they change.
  static std::mutex& mutex();

  // The caller of these three holds the mutex. A layer is listed once it has a part.
  static void add(Layer& layer);
  static void remove(const Layer& layer);
  static void replace(Layer& moved, Layer& layer);

  // As in "Net.encoder.0".
  static std::string path_of(const Layer& layer);
  static void list_parameters(std::vector<debug::NamedParameter>& found);

 private:
  static std::string name_of_root(const Layer& root, const std::type_info& type);
};

}  // namespace oarlock::nn
