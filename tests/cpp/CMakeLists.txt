find_package(GTest REQUIRED)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *.cc)
add_executable(oarlock_tests ${tests})
target_include_directories(oarlock_tests PRIVATE .)
target_link_libraries(oarlock_tests PRIVATE oarlock oarlock_internal GTest::gtest_main)
target_compile_definitions(oarlock_tests PRIVATE OARLOCK_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
# Tests gain nothing from optimisation, and take three times as long to compile with it.
target_compile_options(oarlock_tests PRIVATE -O0)
add_test(NAME oarlock_tests COMMAND oarlock_tests)
set_source_files_properties(debug/debug_test.cc PROPERTIES
  COMPILE_OPTIONS -g SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS $<$<BOOL:${OARLOCK_BACKTRACE_HEADER}>:OARLOCK_HAS_NATIVE_LINES>)
oarlock_precompile_headers(oarlock_tests <gtest/gtest.h>)
