cmake_minimum_required(VERSION 3.22)
project(Spirals LANGUAGES CXX)

find_package(Oarlock REQUIRED)

add_executable(spirals spirals.cc)
target_link_libraries(spirals PRIVATE Oarlock::oarlock)
