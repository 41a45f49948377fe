find_package(pegtl REQUIRED)
find_package(nlohmann_json REQUIRED)

conjux_layer(data USES lang LIBRARIES taocpp::pegtl nlohmann_json::nlohmann_json)
