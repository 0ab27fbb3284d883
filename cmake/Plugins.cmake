# The plug-ins that come with Oarlock. liboarlock finds them in its own directory. Each is built
# where its headers are, and sees nothing of Oarlock but its C interface.
function(oarlock_add_plugin kind name)
  file(GLOB sources CONFIGURE_DEPENDS plugins/${name}/*.cc)
  set(target oarlock_${kind}_${name})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE include plugins)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${OARLOCK_WERROR}>:-Werror>)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden ${OARLOCK_FINAL_RUNPATH})
  add_dependencies(oarlock ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ${target} LIBRARY DESTINATION oarlock COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

find_package(OpenCL QUIET)
find_library(OARLOCK_CLBLAST_LIBRARY clblast)
if(OpenCL_FOUND AND OARLOCK_CLBLAST_LIBRARY)
  oarlock_add_plugin(plugin opencl)
  target_compile_definitions(oarlock_plugin_opencl PRIVATE
    CL_TARGET_OPENCL_VERSION=120 CL_ENABLE_BETA_EXTENSIONS)
  target_link_libraries(oarlock_plugin_opencl PRIVATE OpenCL::OpenCL ${OARLOCK_CLBLAST_LIBRARY})
else()
  message(STATUS "Building without OpenCL; to use it, run: "
                 "sudo apt-get install ocl-icd-opencl-dev libclblast-dev")
endif()

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(OARLOCK_CUDNN_INCLUDE cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(OARLOCK_CUDNN_INCLUDE)
  oarlock_add_plugin(plugin cuda)
  target_include_directories(oarlock_plugin_cuda SYSTEM PRIVATE
    ${CUDAToolkit_INCLUDE_DIRS} ${OARLOCK_CUDNN_INCLUDE})
  # It opens NVIDIA's libraries on first use, and looks for them there too.
  set_target_properties(oarlock_plugin_cuda PROPERTIES INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
else()
  message(STATUS "Building without CUDA; it needs the toolkit, 12 or newer, and cuDNN 9.13 or newer")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  oarlock_add_plugin(transport mpi)
  target_link_libraries(oarlock_transport_mpi PRIVATE MPI::MPI_CXX)
else()
  message(STATUS "Building without MPI; to train on several ranks, run: "
                 "sudo apt-get install libopenmpi-dev")
endif()
