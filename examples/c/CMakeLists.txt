cmake_minimum_required(VERSION 3.22)
project(Predict LANGUAGES C)

find_package(Oarlock REQUIRED)

add_executable(predict predict.c)
target_link_libraries(predict PRIVATE Oarlock::oarlock)
