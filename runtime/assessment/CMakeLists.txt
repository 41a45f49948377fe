conjux_layer(assessment USES inference LIBRARIES Eigen3::Eigen Threads::Threads)
