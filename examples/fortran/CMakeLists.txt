cmake_minimum_required(VERSION 3.22)
project(Heat LANGUAGES Fortran C)

find_package(Oarlock REQUIRED)

add_executable(heat oarlock_c.f90 heat.f90)
target_link_libraries(heat PRIVATE Oarlock::oarlock)
