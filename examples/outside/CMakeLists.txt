cmake_minimum_required(VERSION 4.4)
project(waves CXX)

find_package(conjux REQUIRED)
add_executable(waves main.cpp rayleigh.cpp)
target_link_libraries(waves PRIVATE conjux::conjux)
