/* Runs a model of one float32 input and output on a tensor of ones, and prints the first results.
 *
 *   predict MODEL 1 3 48 192
 */
#include <oarlock/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(oarlock_status status) {
  if (status == OARLOCK_OK) return;
  fprintf(stderr, "error: %s\n", oarlock_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc - 2 > OARLOCK_MAX_RANK) {
    fprintf(stderr, "usage: predict MODEL SIZE...\n");
    return 2;
  }
  oarlock_program* program = NULL;
  check(oarlock_load(argv[1], &program));

  oarlock_buffer input = {.dtype = OARLOCK_FLOAT32, .rank = argc - 2};
  size_t count = 1;
  for (int axis = 0; axis < input.rank; ++axis) {
    input.shape[axis] = atoi(argv[axis + 2]);
    count *= (size_t)input.shape[axis];
  }
  float* ones = calloc(count, sizeof(float));
  if (ones == NULL) return 1;
  for (size_t i = 0; i < count; ++i) ones[i] = 1;
  input.data = ones;
  input.capacity = count * sizeof(float);

  /* A buffer that is too small learns the size that it needs. */
  oarlock_buffer output = {0};
  oarlock_status status = oarlock_run(program, &input, 1, &output, 1, 0);
  if (status == OARLOCK_TOO_SMALL) {
    output.data = malloc(output.size);
    output.capacity = output.size;
    status = oarlock_run(program, &input, 1, &output, 1, 0);
  }
  check(status);

  printf("%s:", oarlock_output_name(program, 0));
  const size_t shown = output.dtype == OARLOCK_FLOAT32 ? output.size / sizeof(float) : 0;
  for (size_t i = 0; i < shown && i < 8; ++i) printf(" %g", ((float*)output.data)[i]);
  printf("\n");

  free(output.data);
  free(ones);
  oarlock_free(program);
  return 0;
}
