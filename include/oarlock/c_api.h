/* Running an exported model from C, or from any language that can call C.
 *
 * Later releases only add to this header. No function throws or aborts. Any number of threads may
 * run one program at once. */
#ifndef OARLOCK_C_API_H_
#define OARLOCK_C_API_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum oarlock_status {
  OARLOCK_OK = 0,
  OARLOCK_INVALID = 1,     /* A damaged file, or a wrong argument, shape or dtype. */
  OARLOCK_UNSUPPORTED = 2, /* The model needs an op that Oarlock lacks. */
  OARLOCK_IO_ERROR = 3,    /* A file is missing, or cannot be read. */
  OARLOCK_OUT_OF_MEMORY = 4,
  OARLOCK_TOO_SMALL = 5, /* An output does not fit its buffer. */
  OARLOCK_FAILED = 6
} oarlock_status;

typedef enum oarlock_dtype {
  OARLOCK_BOOL = 0, /* One byte. */
  OARLOCK_UINT8 = 1,
  OARLOCK_INT8 = 2,
  OARLOCK_INT16 = 3,
  OARLOCK_INT32 = 4,
  OARLOCK_INT64 = 5,
  OARLOCK_FLOAT16 = 6,
  OARLOCK_BFLOAT16 = 7,
  OARLOCK_FLOAT32 = 8,
  OARLOCK_FLOAT64 = 9,
  OARLOCK_COMPLEX64 = 10,
  OARLOCK_COMPLEX128 = 11
} oarlock_dtype;

#define OARLOCK_MAX_RANK 16

/* Row-major elements in memory of the caller's. */
typedef struct oarlock_buffer {
  void* data;
  size_t capacity; /* The bytes at `data`. */
  size_t size;     /* Set for an output: the bytes that it has. */
  int32_t dtype;   /* An oarlock_dtype. */
  int32_t rank;
  int64_t shape[OARLOCK_MAX_RANK];
} oarlock_buffer;

typedef struct oarlock_program oarlock_program;

/* The cause of this thread's latest failure. It is valid until its next one. */
const char* oarlock_last_error(void);

/* `path` is a .json, .pdmodel or .oarlock file, its name without the extension, or a folder with
 * one model. On failure, *program is NULL. */
oarlock_status oarlock_load(const char* path, oarlock_program** program);
/* From the bytes of a .json or .pdmodel file and of its .pdiparams file, which it does not keep. */
oarlock_status oarlock_load_from_memory(const void* model, size_t model_size, const void* weights,
                                        size_t weights_size, oarlock_program** program);
/* NULL is allowed. */
void oarlock_free(oarlock_program* program);

size_t oarlock_input_count(const oarlock_program* program);
size_t oarlock_output_count(const oarlock_program* program);
/* NULL if there is no such one. A name lives as long as its program. */
const char* oarlock_input_name(const oarlock_program* program, size_t index);
const char* oarlock_output_name(const oarlock_program* program, size_t index);
/* Sets the dtype, rank and shape that an input must have. A free size is -1. */
oarlock_status oarlock_describe_input(const oarlock_program* program, size_t index,
                                      oarlock_buffer* input);

/* Of an output, give `data` and `capacity`; the rest is set. If any does not fit, the status is
 * OARLOCK_TOO_SMALL and no data is written, but each has its `size` for another call. `threads` is
 * the most to use, or 0 for all. */
oarlock_status oarlock_run(const oarlock_program* program, const oarlock_buffer* inputs,
                           size_t input_count, oarlock_buffer* outputs, size_t output_count,
                           int threads);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* OARLOCK_C_API_H_ */
