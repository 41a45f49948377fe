conjux_test(distributions SOURCES example_family.cpp ${PROJECT_SOURCE_DIR}/examples/outside/rayleigh.cpp)
