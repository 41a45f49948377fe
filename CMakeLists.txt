cmake_minimum_required(VERSION 4.4)
project(conjux VERSION 0.1.0 DESCRIPTION "A probabilistic-programming interpreter" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Conjux requires GCC 16, but ${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}. "
    "Set CXX to GCC 16 and configure a new build directory, or run ./dev build.")
endif()

option(CONJUX_TESTS "Build the tests" ON)
option(CONJUX_UNITY "Compile each directory as one unit: quicker from clean, slower after an edit" OFF)
option(CONJUX_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are no modules, and scanning disables unity builds
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

include(cmake/Layers.cmake)
if(CONJUX_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
endif()

# In order: a layer may use only those before it.
foreach(layer
    runtime/platform lang runtime/types runtime/math runtime/data runtime/expr runtime/distributions runtime/model runtime/analysis
    runtime/diagnostics runtime/derivation runtime/mcmc runtime/problem runtime/sampling runtime/planner
    runtime/inference runtime/assessment runtime/report runtime/api cli)
  add_subdirectory(${layer})
  cmake_path(GET layer FILENAME name)
  if(CONJUX_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/tests/${name}/CMakeLists.txt)
    add_subdirectory(tests/${name})
  endif()
endforeach()
include(cmake/Archive.cmake)
if(CONJUX_TESTS)
  add_subdirectory(tests/embedding)
  add_subdirectory(tests/models)
  add_subdirectory(tests/proof)
endif()

include(cmake/Install.cmake)
