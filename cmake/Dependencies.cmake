# Finds the system libraries. All that are missing are reported at once, with the command to run.
set(missing_packages "")
add_library(oarlock_system_libraries INTERFACE IMPORTED)

# `library` is empty for a package of headers alone.
function(oarlock_require package header library)
  find_path(${package}_INCLUDE ${header})
  set(found ${${package}_INCLUDE})
  if(found AND library)
    find_library(${package}_LIBRARY ${library})
    set(found ${${package}_LIBRARY})
    target_link_libraries(oarlock_system_libraries INTERFACE ${found})
  endif()
  if(found)
    target_include_directories(oarlock_system_libraries INTERFACE ${${package}_INCLUDE})
  else()
    set(missing_packages ${missing_packages} ${package} PARENT_SCOPE)
  endif()
endfunction()

oarlock_require(libhwy-dev hwy/highway.h hwy)
oarlock_require(libsleef-dev sleef.h sleef)
oarlock_require(libprotozero-dev protozero/pbf_reader.hpp "")
oarlock_require(nlohmann-json3-dev nlohmann/json.hpp "")

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  list(APPEND missing_packages libfmt-dev)
endif()
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  list(APPEND missing_packages libomp-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "Oarlock needs system libraries that are not installed. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${names}\n")
endif()
