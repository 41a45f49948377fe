conjux_test(api)

# Installs into a temporary directory, and builds an outside project against it.
add_test(NAME install COMMAND ${CMAKE_COMMAND}
  -DBUILD=${PROJECT_BINARY_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch
  -DCOMPILER=${CMAKE_CXX_COMPILER} "-DFLAGS=${CMAKE_CXX_FLAGS}" "-DGENERATOR=${CMAKE_GENERATOR}"
  "-DDEPENDENCIES=${CMAKE_PREFIX_PATH}" -P ${CMAKE_CURRENT_SOURCE_DIR}/install_test.cmake)

# Built on request, with clang; docs/testing.md has the commands.
add_executable(fuzz_model EXCLUDE_FROM_ALL fuzz_model.cpp)
conjux_configure(fuzz_model)
target_link_libraries(fuzz_model PRIVATE conjux_api)
target_link_options(fuzz_model PRIVATE -fsanitize=fuzzer)
