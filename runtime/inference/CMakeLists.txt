conjux_layer(inference USES planner LIBRARIES Eigen3::Eigen)
