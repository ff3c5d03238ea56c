cmake_minimum_required(VERSION 3.21)
project(app NONE)
enable_language(HIP)
message(STATUS "Targets: ${CMAKE_HIP_ARCHITECTURES}")

add_executable(app app.hip)

enable_testing()
add_test(NAME compute COMMAND app compute)
add_test(NAME peer COMMAND app peer)
