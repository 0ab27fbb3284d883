find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE bindings CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_C NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_C PRIVATE oarlock oarlock_internal Python::NumPy)
target_include_directories(_C PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
oarlock_precompile_headers(_C <nanobind/nanobind.h>)
# GCC misreads the optional tensors in nanobind's casters.
target_compile_options(_C PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set_target_properties(_C PROPERTIES INSTALL_RPATH "$ORIGIN")

# Outside a wheel build the extension lands in the source package, which then imports as it is.
if(SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR})
else()
  set(package ${CMAKE_CURRENT_SOURCE_DIR}/oarlock)
  set_target_properties(_C PROPERTIES
    INSTALL_RPATH "$ORIGIN;${PROJECT_BINARY_DIR}" ${OARLOCK_FINAL_RUNPATH})
endif()
set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

set(stubs ${package}/_C/__init__.pyi)
add_custom_command(OUTPUT ${stubs}
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py $<TARGET_FILE:_C> ${package}
  DEPENDS _C oarlock write_stubs.py)
add_custom_target(stubs ALL DEPENDS ${stubs})

install(TARGETS _C oarlock LIBRARY DESTINATION oarlock COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ../include DESTINATION oarlock COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${package}/_C DESTINATION oarlock COMPONENT python EXCLUDE_FROM_ALL)
