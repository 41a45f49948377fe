find_package(tsl-robin-map REQUIRED)

conjux_layer(expr USES math platform LIBRARIES Eigen3::Eigen)
target_link_libraries(conjux_expr PUBLIC tsl::robin_map)
