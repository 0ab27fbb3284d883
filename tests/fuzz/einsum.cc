// An equation gives an Error, or on operands of ones a result that counts what it summed.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "oarlock/oarlock.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oarlock;
  const std::string equation(reinterpret_cast<const char*>(data), size);
  std::istringstream terms(equation.substr(0, equation.find('-')) + ",");
  std::vector<Tensor> operands;
  int64_t axes = 0;
  for (std::string term; std::getline(terms, term, ',');) {
    // An ellipsis stands for as many axes as its term has spaces.
    const bool has_ellipsis = term.find('.') != std::string::npos;
    const int64_t rank = std::ranges::count_if(
        term, [&](unsigned char c) { return std::isalpha(c) != 0 || (has_ellipsis && c == ' '); });
    if (rank > 16 || operands.size() > 40) return 0;
    axes += rank;
    operands.push_back(empty(Shape(rank, 1), kFloat64));
  }
  for (Tensor& x : operands) x = ones(Shape(x.ndim(), axes <= 10 ? 2 : 1), kFloat64);
  std::vector<double> counts;
  try {
    counts = einsum(equation, operands).to_vector<double>();
  } catch (const Error&) {
  }
  int exponent = 0;
  for (const double count : counts) {
    // A label that repeats in the output leaves zeros off its diagonal.
    if ((count != counts[0] && count != 0) || std::frexp(counts[0], &exponent) != 0.5) std::abort();
  }
  return 0;
}
