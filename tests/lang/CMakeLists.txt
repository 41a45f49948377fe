conjux_test(lang)

# Needs clang, with -fsanitize=fuzzer-no-link,address,undefined in CMAKE_CXX_FLAGS.
add_executable(fuzz_parse EXCLUDE_FROM_ALL fuzz_parse.cpp)
conjux_configure(fuzz_parse)
target_link_libraries(fuzz_parse PRIVATE conjux_lang)
target_link_options(fuzz_parse PRIVATE -fsanitize=fuzzer)
