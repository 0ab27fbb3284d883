// For the gradient rules of decompositions that give bases of vectors.
//
// Note [Gradients that do not exist]. A basis is free in three ways: vectors of a repeated value
// can be mixed, so can those that only complete a basis, and a complex vector has any phase. A loss
// that depends on such a choice has no gradient, and gets NaN or infinity, never a finite number.
#pragma once

#include "ops/linalg/matrices.h"

namespace oarlock {

// Element (i, j) is values[j] - values[i].
Tensor gaps_between(const Tensor& values);

// What a rule knows of the eigenvalues or singular values, and of the gradients that reach them.
class Spectrum {
 public:
  // `vector_gradients` has one for each column of each basis; at least one is defined.
  Spectrum(const Vjp& c, const Tensor& values, const Tensor& value_gradient,
           std::initializer_list<Tensor> vector_gradients);

  // x / divisor, where element (i, j) belongs to the pair of vectors i and j. A divisor that is
  // zero to working precision gives no finite quotient, unless neither vector is in use.
  Tensor divide_pairs(const Tensor& x, const Tensor& divisor, bool with_diagonal = false) const;
  // Divides each column by its value, with the same care.
  Tensor divide_columns(const Tensor& x) const;

 private:
  Tensor divide(const Tensor& x, const Tensor& divisor, const Tensor& skipped) const;

  Tensor values_;
  Tensor resolution_;    // For each matrix.
  Tensor unused_;        // A row of bools.
  Tensor unused_pairs_;  // A matrix of them.
};

// `gradient`, with NaN for each matrix whose `dependence` on a free choice is more than rounding.
// It is measured against the gradient of the vectors.
Tensor unless_dependent(const Tensor& gradient, const Tensor& dependence, const Tensor& of_vectors);

// The gradient of the first `count` columns of a complete basis, with that of the others folded in.
Tensor fold_completion(const Tensor& basis, const Tensor& gradient, int64_t count);

}  // namespace oarlock
