find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(conjux_test_main STATIC ${PROJECT_SOURCE_DIR}/tests/main.cpp)
  target_link_libraries(conjux_test_main PUBLIC Catch2::Catch2)
  target_compile_options(conjux_test_main PRIVATE -O0)
else()
  add_library(conjux_test_main INTERFACE)
  target_link_libraries(conjux_test_main INTERFACE Catch2::Catch2WithMain)
endif()

# conjux_test(layer [SOURCES more...] [LIBRARIES targets...])
# One program of the directory's *_test.cpp. It links its own layer alone, so a call into a later one fails to link.
function(conjux_test layer)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${layer} ${sources} ${TEST_SOURCES})
  conjux_configure(test_${layer})
  target_compile_options(test_${layer} PRIVATE -O0)  # Catch2's macros are slow to optimise
  target_compile_definitions(test_${layer} PRIVATE CONJUX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${layer} PRIVATE
    $<TARGET_NAME_IF_EXISTS:conjux_${layer}> conjux_test_main fmt::fmt ${TEST_LIBRARIES})
  add_test(NAME ${layer} COMMAND test_${layer})
endfunction()
