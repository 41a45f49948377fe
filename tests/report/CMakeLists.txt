find_package(nlohmann_json REQUIRED)

conjux_test(report LIBRARIES nlohmann_json::nlohmann_json)
