// Learns to tell three interleaved spirals apart, and saves weights that Python can load.
//
//   spirals [WEIGHTS_FILE]
#include <oarlock/oarlock.h>

#include <cstdio>
#include <numbers>

using namespace oarlock;

namespace {

constexpr int kClasses = 3;

struct Classifier : nn::Layer {
  nn::Sequential& features = add(
      "features", nn::Sequential(nn::Linear(2, 64), nn::Tanh(), nn::Linear(64, 64), nn::ReLU()));
  nn::Linear& head = add("head", nn::Linear(64, kClasses));

  Tensor forward(const Tensor& points) override { return head(features(points)); }
};

struct Samples {
  Tensor points;
  Tensor labels;
};

Samples draw_spirals(int64_t count) {
  const Tensor labels = randint(0, kClasses, {count});
  const Tensor radius = uniform({count}, 0.1, 1);
  const Tensor angle = 6 * radius + labels * (2 * std::numbers::pi / kClasses);
  const Tensor points = stack({radius * cos(angle), radius * sin(angle)}, 1);
  return {points + 0.02 * randn({count, 2}), labels};
}

void train(Classifier& net) {
  optim::Adam adam(net.parameters(), {.learning_rate = 0.01});
  for (int step = 1; step <= 500; ++step) {
    const auto [points, labels] = draw_spirals(128);
    const Tensor loss = cross_entropy(net(points), labels);
    loss.backward();
    adam.step();
    adam.clear_grad();
    if (step % 100 == 0) std::printf("step %d: loss %.4f\n", step, loss.item());
  }
}

void report(Classifier& net) {
  const NoGrad no_grad;
  net.eval();
  const auto [points, labels] = draw_spirals(1000);
  const Tensor logits = net(points);
  for (int i = 0; i < 5; ++i) {
    const auto point = points[i].to_vector<double>();
    const auto odds = softmax(logits[i]).to_vector<double>();
    std::printf("point %.7f %.7f -> %.6f %.6f %.6f\n", point[0], point[1], odds[0], odds[1],
                odds[2]);
  }
  std::printf("test accuracy: %.4f\n", (logits.argmax(1) == labels).astype(kFloat32).mean().item());
}

}  // namespace

int main(int argc, char** argv) try {
  seed(0);
  Classifier net;
  train(net);
  report(net);
  save_safetensors(net.state_dict(), argc > 1 ? argv[1] : "spirals.safetensors");
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
