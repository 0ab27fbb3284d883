# What the debugging tools take from outside their C++ sources.

# GCC comes with libbacktrace. Without it, C++ stacks name functions and offsets, but no lines.
find_library(OARLOCK_BACKTRACE_LIBRARY libbacktrace.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
if(OARLOCK_BACKTRACE_LIBRARY)
  cmake_path(GET OARLOCK_BACKTRACE_LIBRARY PARENT_PATH backtrace_directory)
  find_file(OARLOCK_BACKTRACE_HEADER backtrace.h HINTS ${backtrace_directory}/include)
endif()
if(OARLOCK_BACKTRACE_HEADER)
  target_link_libraries(oarlock PRIVATE $<BUILD_INTERFACE:${OARLOCK_BACKTRACE_LIBRARY}>)
  target_link_options(oarlock PRIVATE -Wl,--exclude-libs,libbacktrace.a)
  # By its full path, since its directory also holds GCC's intrinsics.
  set_source_files_properties(src/core/stack.cc PROPERTIES
    COMPILE_DEFINITIONS OARLOCK_BACKTRACE_HEADER="${OARLOCK_BACKTRACE_HEADER}")
endif()

# The page of a graph dump is compiled in.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/debug/graph/page.html)
file(READ src/debug/graph/page.html page)
file(CONFIGURE OUTPUT generated/page_html.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
set_source_files_properties(src/debug/graph/page.cc PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
