# oneDNN is reached through a module that liboarlock opens on first use, from its own directory.
find_path(OARLOCK_ONEDNN_INCLUDE dnnl.hpp)
find_library(OARLOCK_ONEDNN_LIBRARY dnnl)
if(NOT OARLOCK_ONEDNN_INCLUDE OR NOT OARLOCK_ONEDNN_LIBRARY)
  message(STATUS "Building without oneDNN; to use it, run: sudo apt-get install libdnnl-dev")
  return()
endif()

file(GLOB module_sources CONFIGURE_DEPENDS src/backends/onednn/module/*.cc)
add_library(oarlock_onednn MODULE ${module_sources})
target_include_directories(oarlock_onednn SYSTEM PRIVATE ${OARLOCK_ONEDNN_INCLUDE})
target_link_libraries(oarlock_onednn PRIVATE
  oarlock_internal OpenMP::OpenMP_CXX ${OARLOCK_ONEDNN_LIBRARY})
set_target_properties(oarlock_onednn PROPERTIES
  CXX_VISIBILITY_PRESET hidden ${OARLOCK_FINAL_RUNPATH})
add_dependencies(oarlock oarlock_onednn)

install(TARGETS oarlock_onednn LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS oarlock_onednn LIBRARY DESTINATION oarlock COMPONENT python EXCLUDE_FROM_ALL)
