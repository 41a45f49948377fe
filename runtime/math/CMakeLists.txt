find_package(Boost REQUIRED CONFIG)
# Only Highway's headers are used: see supported_instruction_sets.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

conjux_layer(math USES types LIBRARIES Boost::headers Threads::Threads)
target_include_directories(conjux_math SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
# Fusing only where the code asks for it makes AVX2 and AVX-512 round alike.
target_compile_options(conjux_math PRIVATE -ffp-contract=off)
# What is left: AVX-512, AVX2 and the processor family's baseline.
target_compile_definitions(conjux_math PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Highway includes this file again for each instruction set.
set_source_files_properties(kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
