"""The dtypes."""

from __future__ import annotations

from oarlock._C import to_dtype

bool = to_dtype("bool")
uint8 = to_dtype("uint8")
int8 = to_dtype("int8")
int16 = to_dtype("int16")
int32 = to_dtype("int32")
int64 = to_dtype("int64")
float16 = to_dtype("float16")
bfloat16 = to_dtype("bfloat16")
float32 = to_dtype("float32")
float64 = to_dtype("float64")
complex64 = to_dtype("complex64")
complex128 = to_dtype("complex128")

short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
cfloat, cdouble = complex64, complex128

FLOATING_DTYPES = (float16, bfloat16, float32, float64)
