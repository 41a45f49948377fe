conjux_layer(planner USES sampling LIBRARIES Eigen3::Eigen)
