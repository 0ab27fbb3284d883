cmake_minimum_required(VERSION 3.22)
project(Oarlock VERSION 0.1.0 LANGUAGES C CXX)

option(OARLOCK_PYTHON "Build the Python extension" OFF)
option(OARLOCK_TESTS "Build the C++ tests and benchmarks" OFF)
option(OARLOCK_ONEDNN "Use oneDNN if it is installed" ON)
option(OARLOCK_WERROR "Treat warnings as errors" OFF)
set(OARLOCK_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A RUNPATH that is to change on installing gets padded with colons, and the loader takes an empty
# entry for the working directory. So libraries are built with their final one.
set(OARLOCK_FINAL_RUNPATH BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Precompile.cmake)
if(OARLOCK_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()

# What code that includes src/ needs. Contraction is off so that results do not depend on where
# the compiler chose to fuse. Vectors of unknown width cannot sit in arrays, which rules out SVE.
add_library(oarlock_internal INTERFACE)
target_include_directories(oarlock_internal INTERFACE src)
target_link_libraries(oarlock_internal INTERFACE fmt::fmt)
target_compile_options(oarlock_internal INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi $<$<BOOL:${OARLOCK_WERROR}>:-Werror>
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
target_compile_definitions(oarlock_internal INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER sources EXCLUDE REGEX /src/backends/onednn/module/)
add_library(oarlock SHARED ${sources})
add_library(Oarlock::oarlock ALIAS oarlock)
target_include_directories(oarlock PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(oarlock PUBLIC cxx_std_20)
target_link_libraries(oarlock PRIVATE
  $<BUILD_INTERFACE:oarlock_internal> OpenMP::OpenMP_CXX oarlock_system_libraries ${CMAKE_DL_LIBS})
target_link_options(oarlock PRIVATE -Wl,-Bsymbolic-functions)
# The pool's threads run its code for as long as the process lives.
target_link_options(oarlock PRIVATE -Wl,-z,nodelete)
set_target_properties(oarlock PROPERTIES ${OARLOCK_FINAL_RUNPATH})
oarlock_precompile_headers(oarlock)
set_source_files_properties(src/core/version.cc PROPERTIES
  COMPILE_DEFINITIONS OARLOCK_VERSION="${PROJECT_VERSION}")

include(cmake/Debug.cmake)
include(cmake/Install.cmake)
if(NOT OARLOCK_SANITIZE)
  include(cmake/Plugins.cmake)
endif()
if(OARLOCK_ONEDNN)
  include(cmake/OneDnn.cmake)
endif()
if(OARLOCK_PYTHON)
  add_subdirectory(python)
endif()
if(OARLOCK_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
  add_executable(oarlock_bench_add bench/add.cc)
  target_link_libraries(oarlock_bench_add PRIVATE oarlock)
endif()
