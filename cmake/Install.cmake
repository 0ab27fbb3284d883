# `cmake --install`, for find_package(Oarlock). The library's dependencies are all private.
include(CMakePackageConfigHelpers)
set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/Oarlock)

install(TARGETS oarlock EXPORT Oarlock LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/oarlock DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT headers)
install(EXPORT Oarlock NAMESPACE Oarlock:: FILE OarlockConfig.cmake DESTINATION ${config_directory})
write_basic_package_version_file(OarlockConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/OarlockConfigVersion.cmake DESTINATION ${config_directory})
