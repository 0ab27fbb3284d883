# With Clang and the sanitizers these are fuzzers. Otherwise they are targets for clang-tidy.
foreach(reader einsum paddle_model pdiparams program safetensors)
  if(OARLOCK_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    add_executable(fuzz_${reader} ${reader}.cc)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${reader} OBJECT EXCLUDE_FROM_ALL ${reader}.cc)
  endif()
  target_link_libraries(fuzz_${reader} PRIVATE oarlock oarlock_internal)
endforeach()

if(OARLOCK_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  file(GLOB_RECURSE readers ../../src/io/*.cc ../../src/program/*.cc ../../src/ops/linalg/einsum.cc)
  set_source_files_properties(${readers} TARGET_DIRECTORY oarlock PROPERTIES
    COMPILE_OPTIONS "-fsanitize=fuzzer-no-link;-O1" SKIP_PRECOMPILE_HEADERS ON)
endif()
