find_package(dragonbox REQUIRED)
find_package(nlohmann_json REQUIRED)
include(page/Embed.cmake)

conjux_layer(report SOURCES ${CMAKE_CURRENT_BINARY_DIR}/page.cpp USES data diagnostics
  LIBRARIES dragonbox::dragonbox nlohmann_json::nlohmann_json Threads::Threads)
