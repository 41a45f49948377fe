conjux_layer(diagnostics USES math LIBRARIES Eigen3::Eigen Threads::Threads)
