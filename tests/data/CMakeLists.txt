conjux_test(data)

# Built on request, with clang; docs/testing.md has the commands.
add_executable(fuzz_read EXCLUDE_FROM_ALL fuzz_read.cpp)
conjux_configure(fuzz_read)
target_link_libraries(fuzz_read PRIVATE conjux_data)
target_link_options(fuzz_read PRIVATE -fsanitize=fuzzer)
